"""Whatever the graph, neither the tuned backend nor an optimisation changes its results."""

import os

import pytest

from support.command import assert_close
from support.random_graphs import RandomGraph


@pytest.mark.parametrize("seed", range(int(os.environ.get("HEXRUN_RANDOM_GRAPHS", 150))))
def test_every_way_to_run_agrees(hexrun, seed):
    grown = RandomGraph(seed)
    options = grown.graph.save(hexrun, *grown.outputs)
    wanted = hexrun.outputs(*options, "--device", "ref", "--no-optimize")
    tiny_cache = ["--device-option", f"x86.cache_kb={1 << seed % 4}", "--threads", 1 + seed % 3]
    for way in (["--device", "ref"], ["--no-optimize"], [], tiny_cache):
        for got, expected in zip(hexrun.outputs(*options, *way), wanted, strict=True):
            assert_close(got, expected, 1e-4)
