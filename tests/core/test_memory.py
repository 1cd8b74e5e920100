"""What a session holds, and what its memory limit counts."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from support.command import SANITIZED, normal
from support.deployments import save_model
from support.onnx_graph import Graph
from support.package import package, run_script, session_of

WIDEN = normal(4, 256)
measures_memory = pytest.mark.skipif(SANITIZED, reason="the sanitizer has memory of its own")


def wide_inside(g, x):
    """From rows of 4 to rows of 4, with 1 KB of scratch or more for each."""
    return g.op("MatMul", g.op("Softmax", g.op("MatMul", x, WIDEN), axis=0), WIDEN.T.copy())


def rows(count):
    return np.ones((count, 4), np.float32)


def most_rows(make, limit):
    """That a new session of this limit, in megabytes, can run."""
    for count in range(limit * 1000, 0, -limit * 50):
        try:
            make().run({"x0": rows(count)})
            return count
        except package.OutOfMemoryError:
            pass
    raise AssertionError("no run fits")


def test_idle_scratch_is_given_back_before_a_run_is_refused(tmp_path):
    g = Graph()
    y = wide_inside(g, g.input(rows(1)))

    def make():
        return session_of(tmp_path, g, y, memory_limit_mb=20, threads=2)

    count, session = most_rows(make, 20), make()
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(session.run, [{"x0": rows(count // 4)}] * 60))
    session.run({"x0": rows(count)})


def test_a_large_block_of_scratch_does_not_crowd_out_a_later_output(tmp_path):
    g = Graph()
    y = wide_inside(g, g.input(rows(1)))
    outputs = [y, g.op("Neg", g.input(rows(1)))]
    session = session_of(tmp_path, g, *outputs, memory_limit_mb=30)
    session.run({"x0": rows(12_000), "x1": rows(1)})
    assert session.run({"x0": rows(1), "x1": rows(1_500_000)})[1].min() == -1


def test_branches_share_their_scratch(tmp_path):
    g = Graph()
    x, taken = g.input(rows(1)), g.input(np.array(True))
    for i in range(12):
        then, other = Graph(prefix=f"then{i}_"), Graph(prefix=f"else{i}_")
        bodies = then.body([], wide_inside(then, x)), other.body([], other.op("Neg", x))
        x = g.op("If", taken, then_branch=bodies[0], else_branch=bodies[1])
    session = session_of(tmp_path, g, x, memory_limit_mb=30)
    assert session.run({"x0": rows(10_000), "x1": np.array(True)})[0].shape == (10_000, 4)


def test_what_a_loop_collects_is_counted_and_takes_only_its_elements(tmp_path):
    g, inner = Graph(), Graph(prefix="inner_")
    counts = g.op("Loop", g.input(np.array(0)), "", body=inner.body(["i", "c"], "c", "i"))
    session = session_of(tmp_path, g, counts, memory_limit_mb=1)
    assert np.array_equal(session.run({"x0": np.array(50_000)})[0], np.arange(50_000))
    with pytest.raises(package.OutOfMemoryError):
        session.run({"x0": np.array(130_000)})


def test_a_kept_output_keeps_no_other(tmp_path):
    g = Graph()
    large = g.op("Neg", g.input(rows(1)))
    session = session_of(tmp_path, g, large, g.op("ReduceMax", large), memory_limit_mb=10)
    kept = [session.run({"x0": rows(250_000)})[1] for _ in range(20)]
    assert np.concatenate(kept).max() == -1


@measures_memory
def test_a_kept_output_is_not_in_a_much_larger_block(tmp_path):
    g = Graph()
    save_model(tmp_path, "m.onnx", g, g.op("Neg", g.input(normal(1))))
    script = """
session, x, kept = hexrun.Session("m.onnx"), np.ones(10_000_000, np.float32), []
before = megabytes("VmRSS")
for _ in range(10):
    session.run({"x0": x})
    kept.append(session.run({"x0": x[:300_000]})[0])
print(megabytes("VmRSS") - before)
"""
    assert int(run_script(tmp_path, script).stdout) < 40 + 10 * 2 + 30
