"""One harness that runs a graph on every device and instruction set, against expected values."""

import functools
import re
from pathlib import Path

from support.command import Hexrun, assert_close

OLDER_SETS = {
    "avx512-vnni": ["avx2", "sse4"],
    "avx512": ["avx2", "sse4"],
    "avx2-vnni": ["avx2", "sse4"],
    "avx2": ["sse4"],
    "i8mm": ["dotprod", "neon"],
    "dotprod": ["neon"],
}


@functools.cache
def devices():
    return Hexrun(Path.cwd()).json("devices")


def cpu():
    return next(row for row in devices() if row["alias"] == "cpu")


def instruction_set():
    return re.search(r"\((.+)\)", cpu()["description"])[1]


def older_sets():
    return [*OLDER_SETS.get(instruction_set(), []), "plain"]


def configurations():
    """The options of each way to run. The first is the oracle, and the second the default."""
    ways = [["--device", "ref", "--no-optimize"], ["--threads", 2], ["--no-optimize"]]
    return ways + [["--threads", 1, "--device-option", f"cpu.isa={isa}"] for isa in older_sets()]


def available_gpus():
    """The backends that have a device here, real or emulated."""
    names = {row["name"].split(":")[0] for row in devices() if row["available"]}
    return names & {"vulkan", "opencl"}


def check(hexrun, graph, expected, tuned=True, tolerance=1e-5):
    """`expected` maps the outputs' names to values. If `tuned`, no node may fall back."""
    options = graph.save(hexrun, *expected) + (["--no-fallback"] if tuned else [])
    for way in configurations():
        for got, wanted in zip(hexrun.outputs(*options, *way), expected.values(), strict=True):
            assert_close(got, wanted, tolerance)


def kernels(hexrun, graph, *outputs):
    """The CPU backend's steps, as (kernel, remark)."""
    profile = hexrun.json("run", *graph.save(hexrun, *outputs), "--profile")["profile"]
    return [(row["kernel"], row["remark"]) for row in profile]
