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

SOURCE = "arm/instruction_sets.cpp"
CORE = "cortex-a710"
LEAST_SHARE = 0.85
MULTIPLY = re.compile(r"(fmla|sdot|smmla|smlal) v\d+\.(4s|8h)")


@dataclass(frozen=True)
class Product:
    title: str
    kind: str
    is_required: bool


PRODUCTS = [
    Product("fp32, fmla", "FloatLanes", True),
    Product("int8, sdot", "QuadLanes", True),
    Product("int8, smmla", "BySquares", True),
    Product("int8 without dot products, smlal", "PairLanes", True),
    Product("fp16, fmla", "ByHalves", False),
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
    (command,) = (entry["command"] for entry in entries if entry["file"].endswith(SOURCE))
    words = shlex.split(command)
    flags = [*words[: words.index("-MD")], "-S", "-fverbose-asm", "-o", "-", words[-1]]
    return subprocess.check_output(flags, cwd=build, text=True)


def inner_loops(text: str) -> Iterator[Loop]:
    """Those that a backward branch closes, with no label within."""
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
    turns = 200
    report = subprocess.check_output(
        ["llvm-mca-16", "-mtriple=aarch64", f"-mcpu={CORE}", f"-iterations={turns}", "-json"],
        input="\n".join(instructions),
        text=True,
    )
    return float(json.loads(report)["CodeRegions"][0]["SummaryView"]["TotalCycles"]) / turns


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    loops = [
        loop for loop in inner_loops(assembly(parser.parse_args().build)) if "NEON" in loop.function
    ]
    faults = [f"{loop.function} spills in an inner loop" for loop in loops if loop.spills()]
    print(f"Of {len(loops)} inner loops, {len(faults)} spill. A static estimate for {CORE}:\n")
    print("| Product | Multiplies | Instructions | Cycles | Of peak |\n|---|---|---|---|---|")
    for product in PRODUCTS:
        # Of a whole tile, which has 6 rows.
        own = [
            loop for loop in loops if re.search(f"gemm_tiles.*{product.kind}.*Li6E", loop.function)
        ]
        loop = max(own, key=lambda one: len(one.multiplies()))
        taken = cycles(loop.instructions())
        share = cycles(loop.multiplies()) / taken
        counts = f"{len(loop.multiplies())} | {len(loop.instructions())}"
        print(f"| {product.title} | {counts} | {taken:.1f} | {share:.0%} |")
        if product.is_required and share < LEAST_SHARE:
            faults.append(f"{product.title} is under {LEAST_SHARE:.0%}")
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
