"""`Session.run_async`, in asyncio."""

import asyncio

import numpy as np
import pytest

from support.cards import PLUGIN
from support.command import assert_close, normal
from support.onnx_graph import Graph
from support.package import package, run_script, session_of


def negation(folder, **options):
    g = Graph()
    return session_of(folder, g, g.op("Neg", g.input(normal(3))), **options)


def on_gated_card(folder):
    options = {"card": {"gate": str(folder / "gate")}}
    return negation(folder, device="card:0", plugins=[PLUGIN], device_options=options, cache="")


def test_many_runs_give_their_own_answers_in_one_loop_after_another(tmp_path):
    session = negation(tmp_path)

    async def main():
        runs = [session.run_async({"x0": normal(n)}, priority=n % 3) for n in range(1, 500)]
        return await asyncio.gather(*runs)

    for _ in range(2):
        for size, outputs in enumerate(asyncio.run(main()), 1):
            assert_close(outputs["neg0"], -normal(size))


def test_the_loop_goes_on_while_a_card_works(tmp_path):
    session, out = on_gated_card(tmp_path), np.zeros(3, np.float32)

    async def main():
        run = asyncio.create_task(session.run_async({"x0": normal(3)}, out={"neg0": out}))
        await asyncio.sleep(0.05)
        assert not run.done()
        (tmp_path / "gate").touch()
        assert (await run)["neg0"] is out

    asyncio.run(main())
    assert_close(out, -normal(3))


def test_cancelled_tasks_do_no_work(tmp_path):
    session, out = on_gated_card(tmp_path), np.zeros((20, 3), np.float32)

    async def main():
        runs = [session.run_async({"x0": normal(3)}, out={"neg0": row}) for row in out]
        tasks = [asyncio.create_task(run) for run in runs]
        await asyncio.sleep(0)
        for task in tasks:
            task.cancel()
        await asyncio.sleep(0)
        (tmp_path / "gate").touch()
        await asyncio.wait(tasks)
        assert all(task.cancelled() for task in tasks)

    asyncio.run(main())
    assert out.any(axis=1).sum() <= 4  # The card's queue.


def test_failures_are_the_usual_exceptions(tmp_path):
    options = {"plugins": [PLUGIN], "device_options": {"card:1": {"fails": 1}}}
    session = negation(tmp_path, device="card:1", **options)
    with pytest.raises(package.InvalidError, match="input 'x0'"):
        asyncio.run(session.run_async({"x0": normal(3, 3)}))
    with pytest.raises(package.DeviceError, match="overheated"):
        asyncio.run(session.run_async({"x0": normal(3)}))


def test_the_interpreter_may_end_with_runs_in_flight(tmp_path):
    negation(tmp_path)
    script = """
import asyncio
session, x = hexrun.Session("model.onnx"), np.ones(1 << 22, "f4")
loop = asyncio.new_event_loop()
tasks = [loop.create_task(session.run_async({"x0": x})) for _ in range(100)]
loop.run_until_complete(asyncio.sleep(0))
"""
    run_script(tmp_path, script)


def test_explain_predicts_for_given_inputs(tmp_path):
    session = negation(tmp_path)
    assert "forecasts" not in session.explain()
    assert session.explain({"x0": normal(3)})["forecasts"][0]["ms"] > 0
