"""Whatever the graph, no backend and no optimisation changes its results."""

import os

import pytest

from support.command import assert_close
from support.devices import available_gpus
from support.random_graphs import RandomGraph


@pytest.mark.parametrize("seed", range(int(os.environ.get("HEXRUN_RANDOM_GRAPHS", 150))))
def test_every_way_to_run_agrees(hexrun, seed):
    grown = RandomGraph(seed)
    options = grown.graph.save(hexrun, *grown.outputs)
    wanted = hexrun.outputs(*options, "--device", "ref", "--no-optimize")
    tiny_cache = ["--device-option", f"cpu.cache_kb={1 << seed % 4}", "--threads", 1 + seed % 3]
    tiny_cache += ["--device-option", f"cpu.least_tasks={1 + seed % 5}"]
    ways = [["--device", "ref"], ["--no-optimize"], [], tiny_cache]
    if seed % 3 == 0 and "opencl" in available_gpus():
        ways.append(
            ["--device", "opencl", "--device-option", f"opencl.busy_groups={4 ** (seed % 5)}"]
        )
    for way in ways:
        for got, expected in zip(hexrun.outputs(*options, *way), wanted, strict=True):
            assert_close(got, expected, 1e-4)
