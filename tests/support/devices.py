"""One harness that runs a graph on every device and instruction set, against expected values."""

import functools
import platform
from pathlib import Path

from support.command import Hexrun, assert_close


@functools.cache
def configurations():
    """The options of each way to run. The first is the oracle, and the second the default."""
    ways = [["--device", "ref", "--no-optimize"], ["--threads", 2], ["--no-optimize"]]
    if platform.machine() == "x86_64":
        flags = Path("/proc/cpuinfo").read_text().split()
        older = ["plain", "sse4"] + (["avx2"] if "avx512f" in flags else [])
        ways += [["--threads", 1, "--device-option", f"x86.isa={isa}"] for isa in older]
    return ways


@functools.cache
def available_gpus():
    """The backends that have a device here, real or emulated."""
    devices = Hexrun(Path.cwd()).json("devices")
    return {row["name"].split(":")[0] for row in devices if row["available"]} & {"vulkan", "opencl"}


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
