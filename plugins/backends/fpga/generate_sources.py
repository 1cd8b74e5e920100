"""Derives C++ from the FPGA engine's RTL: the driver's view of it, and the simulator's model.

Usage: generate_sources.py interface OUTPUT PACKAGE
       generate_sources.py model OUTPUT VERILATOR VERILATOR_ROOT RTL...
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

LITERAL = r"(?:\d+'([dh]))?(\w+)"


def camel(name: str) -> str:
    return name.title().replace("_", "")


def constant(name: str, base: str, digits: str) -> str:
    return f"k{camel(name)} = {int(digits, 16 if base == 'h' else 10)}"


def struct(name: str, body: str) -> Iterator[str]:
    """The last field has the lowest bits."""
    fields = re.findall(r"logic (signed )?\[(\d+):0\] (\w+);", body)
    if len(fields) != body.count(";"):
        sys.exit(f"each field of {name}_t must be declared as 'logic [N:0] name;'")
    yield f"struct {camel(name)} {{"
    yield from (f"  int64_t {field} = 0;" for _, _, field in fields)
    yield "  template <class Visit> void from_lowest(Visit&& visit) const {"
    for signed, top, field in reversed(fields):
        yield f'    visit("{field}", {field}, {int(top) + 1}, {"true" if signed else "false"});'
    yield "  }\n};"


def interface(package: Path) -> Iterator[str]:
    text = re.sub(r"//.*", "", package.read_text(encoding="utf-8"))
    yield "#pragma once\n#include <cstdint>\nnamespace hexrun::fpga::hxr {"
    for parts in re.findall(rf"localparam .* (\w+) = {LITERAL};", text):
        yield f"constexpr int64_t {constant(*parts)};"
    for body, name in re.findall(r"typedef enum [^{]*{([^}]*)} (\w+)_e;", text):
        members = (constant(*parts) for parts in re.findall(rf"(\w+) = {LITERAL}", body))
        yield f"enum {camel(name)} : uint32_t {{ {', '.join(members)} }};"
    for body, name in re.findall(r"typedef struct packed {([^}]*)} (\w+)_t;", text):
        yield from struct(name, body)
    yield "}"


def model(folder: Path, verilator: str, root: str, *rtl: str) -> Iterator[str]:
    """One source file with Verilator's runtime, since the names of its own files are not fixed."""
    for stale in folder.glob("Vengine*"):
        stale.unlink()
    options = "--cc -O3 --x-assign fast --x-initial unique --top-module hxr_engine --prefix Vengine"
    subprocess.run([verilator, *options.split(), "--Mdir", folder, *rtl], check=True)
    runtime = [Path(root, "include", name) for name in ("verilated.cpp", "verilated_threads.cpp")]
    for source in [*sorted(folder.resolve().glob("Vengine*.cpp")), *runtime]:
        yield source.read_text(encoding="utf-8")


if __name__ == "__main__":
    kind, name, *rest = sys.argv[1:]
    output = Path(name)
    lines = interface(Path(rest[0])) if kind == "interface" else model(output.parent, *rest)
    output.write_text("\n".join(lines) + "\n", encoding="utf-8")
