"""Synthesises the FPGA engine for Xilinx's 7 series with Yosys, and holds it to its budget.

The netlist is counted, and is neither placed nor timed.
"""

import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

RTL = Path(__file__).resolve().parents[2] / "plugins" / "backends" / "fpga" / "rtl"


@dataclass
class Resource:
    name: str
    budget: int
    in_zynq_7020: int
    costs: dict[str, float]  # By a pattern of cells' names.


RESOURCES = [
    Resource("LUTs", 20_000, 53_200, {r"LUT\d|INV|SRLC?\d+E": 1, r"RAM(32|64)M": 4}),
    Resource("Flip-flops", 40_000, 106_400, {r"FD[CPRS]E": 1}),
    Resource("DSPs", 150, 220, {"DSP48E1": 1}),
    Resource("BRAM36", 112, 140, {"RAMB36E1": 1, "RAMB18E1": 0.5}),
]
FREE_CELLS = r"BUFG|CARRY4|MUXF\d"


def synthesise() -> dict[str, int]:
    script = (
        "read_verilog -sv hxr.sv hxr_*.sv; "
        "synth_xilinx -family xc7 -top hxr_engine -flatten -noiopad; "
        "check -assert; tee -o /dev/stdout stat"
    )
    command = ["yosys", "-q", "-w", "Resizing cell port", "-p", script]
    report = subprocess.check_output(command, cwd=RTL, text=True)
    return {cell: int(count) for cell, count in re.findall(r"^ {5}(\S+) +(\d+)$", report, re.M)}


def main() -> int:
    cells = synthesise()
    print("| Resource | Used | Budget | A Zynq-7020 has |\n|---|---|---|---|")
    faults = []
    for resource in RESOURCES:
        used = 0.0
        for pattern, cost in resource.costs.items():
            used += cost * sum(cells.pop(c) for c in list(cells) if re.fullmatch(pattern, c))
        print(f"| {resource.name} | {used:,g} | {resource.budget:,} | {resource.in_zynq_7020:,} |")
        if not 0 < used <= resource.budget:
            faults.append(f"{resource.name} must be from 1 to {resource.budget:,}")
    faults += [f"{cell} has no known cost" for cell in cells if not re.fullmatch(FREE_CELLS, cell)]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
