"""Builds every variant of the GPU kernels for one API, and writes them as a C++ table."""

import argparse
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# A product's rows and columns, and then one thread's rows and quads. gpu/ops/products.cpp chooses.
TILES = [(128, 64, 8, 2), (64, 32, 4, 1), (128, 16, 4, 1)]
PLAIN = "map copy_integers gather check_indices window resample reduce normalize"


def variants() -> list[tuple[str, str, dict[str, int]]]:
    """Each one's name, source and macros."""
    kernels: list[tuple[str, str, dict[str, int]]] = [(name, name, {}) for name in PLAIN.split()]
    for tile in TILES:
        macros = dict(zip(["ROWS", "COLUMNS", "OWN_ROWS", "OWN_QUADS"], tile, strict=True))
        kernels.append((f"product_{tile[0]}x{tile[1]}", "product", macros))
    return [
        (name + suffix, source, macros | {"HALVES": halves})
        for name, source, macros in kernels
        for halves, suffix in enumerate(["", "_f16"])
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("namespace")
    parser.add_argument("kernels", type=Path, help="their folder")
    parser.add_argument("dialect", type=Path)
    parser.add_argument("compiler", nargs=argparse.REMAINDER, help="reads stdin, writes stdout")
    options = parser.parse_args()

    def entry(variant: tuple[str, str, dict[str, int]]) -> str:
        name, source, macros = variant
        command = [*options.compiler, f"-I{options.kernels}", f"-I{options.dialect.parent}"]
        command += [f"-D{macro}={value}" for macro, value in macros.items()]
        text = f'#include "{options.dialect.name}"\n#include "{source}.glsl"\n'
        code = subprocess.check_output([*command, "-"], input=text.encode())
        escaped = "".join(f"\\{byte:03o}" for byte in code)
        return f'    {{"{name}", "{escaped}", {len(code)}}},\n'

    with ThreadPoolExecutor() as pool:
        entries = "".join(pool.map(entry, variants()))
    options.output.write_text(
        f'#include "gpu/runtime/shader_code.hpp"\n\nnamespace {options.namespace} {{\n\n'
        f"constexpr gpu::KernelCode kAll[]{{\n{entries}}};\n"
        "extern constinit const std::span<const gpu::KernelCode> kKernels{kAll};\n\n}\n"
    )


if __name__ == "__main__":
    main()
