"""Checks the ARM micro-kernels' inner loops for spills, and estimates their share of the peak.

The share is a static estimate by llvm-mca: the cycles that a loop's multiplies would take alone,
over those of the whole loop. It knows nothing of caches.
"""

import argparse
import json
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

SOURCES = ("arch/arm/instruction_sets.cpp", "device/layer_kernels.cpp")
CORE = "cortex-a710"
LEAST_SHARE = 0.85
MULTIPLY = re.compile(r"(fmla|sdot|smmla|smlal) v\d+\.(4s|8h)")


@dataclass(frozen=True)
class Gemm:
    title: str
    method: str  # Its struct in arch/arm/gemm-inl.hpp.
    is_required: bool


GEMMS = [
    Gemm("f32_fmla", "F32Fmla", True),
    Gemm("int8_sdot", "Int8Sdot", True),
    Gemm("int8_smmla", "Int8Smmla", True),
    Gemm("int16_smlal", "Int16Smlal", True),
    Gemm("fp16_fmla", "F16Fmla", False),
]


@dataclass
class Loop:
    function: str
    lines: list[str]

    def instructions(self) -> list[str]:
        code = (" ".join(line.partition("//")[0].split()) for line in self.lines)
        return [line for line in code if line and line[0] not in ".#"]

    def multiplies(self) -> list[str]:
        return [line for line in self.instructions() if MULTIPLY.match(line)]

    def spills(self) -> bool:
        """GCC's verbose assembly calls a spill's slot %sfp, and an array by its name."""
        return any("%sfp" in line for line in self.lines)


def assembly(build: Path) -> str:
    entries = json.loads((build / "compile_commands.json").read_bytes())
    texts = []
    for entry in entries:
        if entry["file"].endswith(SOURCES):
            words = shlex.split(entry["command"])
            flags = [*words[: words.index("-MD")], "-S", "-fverbose-asm", "-o", "-", words[-1]]
            texts.append(subprocess.check_output(flags, cwd=build, text=True))
    return "".join(texts)


def inner_loops(text: str) -> Iterator[Loop]:
    """Yields each loop that a backward branch closes, with no label within."""
    function, label = "", ""
    lines: list[str] = []
    for line in text.splitlines():
        if defined := re.match(r"([.\w]+):", line):
            label, lines = defined[1], []
            function = function if label.startswith(".") else label
            continue
        lines.append(line)
        if re.match(rf"\t(b\w*|[ct]bn?z)\t(.*, )?{re.escape(label)}\b", line):
            yield Loop(function, lines.copy())


def cycles(instructions: list[str]) -> float:
    iterations = 200
    report = subprocess.check_output(
        ["llvm-mca-16", "-mtriple=aarch64", f"-mcpu={CORE}", f"-iterations={iterations}", "-json"],
        input="\n".join(instructions),
        text=True,
    )
    return float(json.loads(report)["CodeRegions"][0]["SummaryView"]["TotalCycles"]) / iterations


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    loops = [
        loop for loop in inner_loops(assembly(parser.parse_args().build)) if "NEON" in loop.function
    ]
    faults = [f"{loop.function} spills in an inner loop" for loop in loops if loop.spills()]
    print(f"Of {len(loops)} inner loops, {len(faults)} spill. A static estimate for {CORE}:\n")
    print("| GEMM | Multiplies | Instructions | Cycles | Of peak |\n|---|---|---|---|---|")
    for gemm in GEMMS:
        # The mangled name of MicroKernel<Method, MR, NR>::run_tiles<MR>, which does whole tiles.
        whole_tiles = rf"MicroKernel.*{gemm.method}.*?Li(\d+)ELi\d+EE9run_tilesILi\1E"
        own = [loop for loop in loops if re.search(whole_tiles, loop.function)]
        loop = max(own, key=lambda one: len(one.multiplies()))
        taken = cycles(loop.instructions())
        share = cycles(loop.multiplies()) / taken
        counts = f"{len(loop.multiplies())} | {len(loop.instructions())}"
        print(f"| {gemm.title} | {counts} | {taken:.1f} | {share:.0%} |")
        if gemm.is_required and share < LEAST_SHARE:
            faults.append(f"{gemm.title} is under {LEAST_SHARE:.0%}")
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
