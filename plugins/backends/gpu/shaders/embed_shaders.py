"""Compiles every variant of the GPU shaders for one API, and writes them as a C++ table.

A variant is one *.comp file of this folder behind the API's dialect, with its macros defined. Each
is built for fp32 and for fp16 storage, and the GEMM is also built for each row of gemm_tiles.h.
The enumerators of the SDK's ActivationKind are macros in every variant, for activations.glsl.
"""

import argparse
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

FOLDER = Path(__file__).parent

TABLE = """\
#include "gpu/runtime/shader_code.hpp"

namespace {namespace} {{

constexpr gpu::ShaderCode kTable[]{{
{rows}}};
extern constinit const std::span<const gpu::ShaderCode> kShaders{{kTable}};

}}  // namespace {namespace}
"""


@dataclass
class Variant:
    name: str
    source: Path
    macros: dict[str, str]


def activation_macros(header: Path) -> dict[str, str]:
    """Returns the value of each ActivationKind. Ends the build if one has no formula."""
    source = re.sub(r"//.*", "", header.read_text())
    body = source.split("enum class ActivationKind")[1].split("{")[1].split("}")[0]
    kinds = body.replace(",", " ").split()
    formulas = FOLDER / "activations.glsl"
    cases = re.findall(r"^ *case (\w+):", formulas.read_text(), re.MULTILINE)
    if sorted(cases) != sorted(kinds):
        differing = ", ".join(sorted(set(cases) ^ set(kinds)))
        sys.exit(f"{formulas} needs one case for each ActivationKind, but differs in: {differing}")
    return {kind: str(value) for value, kind in enumerate(kinds)}


def gemm_variants(source: Path) -> list[Variant]:
    rows = (FOLDER / "gemm_tiles.h").read_text()
    tile = r"^GEMM_TILE\((?P<TILE_M>\d+), (?P<TILE_N>\d+), (?P<MR>\d+), (?P<NR>\d+),"
    return [
        Variant(f"gemm_{row['TILE_M']}x{row['TILE_N']}", source, row.groupdict())
        for row in re.finditer(tile, rows, re.MULTILINE)
    ]


def all_variants(common_macros: dict[str, str]) -> list[Variant]:
    variants: list[Variant] = []
    for source in sorted(FOLDER.glob("*.comp")):
        is_gemm = source.stem == "gemm"
        variants += gemm_variants(source) if is_gemm else [Variant(source.stem, source, {})]
    return [
        Variant(one.name + suffix, one.source, common_macros | one.macros | {"FP16": is_fp16})
        for one in variants
        for suffix, is_fp16 in [("", "0"), ("_f16", "1")]
    ]


def table_row(variant: Variant, dialect: Path, compiler: list[str]) -> str:
    command = [*compiler, f"-I{FOLDER}", f"-I{dialect.parent}"]
    command += [f"-D{macro}={value}" for macro, value in variant.macros.items()]
    text = f'#include "{dialect.name}"\n#include "{variant.source.name}"\n'
    code = subprocess.check_output([*command, "-"], input=text.encode())
    escaped = "".join(f"\\{byte:03o}" for byte in code)
    return f'    {{"{variant.name}", {{"{escaped}", {len(code)}}}}},\n'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the C++ file to write")
    parser.add_argument("activations", type=Path, help="the SDK's base/activations.hpp")
    parser.add_argument("namespace", help="the C++ namespace of the table")
    parser.add_argument("dialect", type=Path, help="the file that goes before each shader")
    parser.add_argument(
        "compiler", nargs=argparse.REMAINDER, help="a command that reads stdin and writes stdout"
    )
    options = parser.parse_args()

    def row(variant: Variant) -> str:
        return table_row(variant, options.dialect, options.compiler)

    variants = all_variants(activation_macros(options.activations))
    with ThreadPoolExecutor() as pool:
        rows = "".join(pool.map(row, variants))
    options.output.write_text(TABLE.format(namespace=options.namespace, rows=rows))


if __name__ == "__main__":
    main()
