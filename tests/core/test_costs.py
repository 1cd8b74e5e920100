"""What the cost model decides and tells: `auto`, the notice of a losing split, and `explain`.

The modelled cards are many times faster or slower than any CPU, so no test hangs on a close race.
"""

import json
import resource

import numpy as np
import pytest

from support.cards import PLUGIN, cards, layers, runs_in
from support.command import EMULATOR, SANITIZED, assert_close, normal
from support.fake_gpus import NO_DRIVERS, devices_in
from support.onnx_graph import Graph
from support.package import run_script

needs_a_real_clock = pytest.mark.skipif(
    bool(EMULATOR) or SANITIZED, reason="the CPU is too slow here for the cards' times"
)


@pytest.fixture
def chain(hexrun):
    g = Graph()
    y, wanted = layers(g, g.input(normal(2, 8)), normal(2, 8), ["Relu", "Tanh", "Tanh", "Tanh"], 8)
    return g.save(hexrun, y), wanted


def heavy_then_light(hexrun):
    """1.6 billion MACs, and then six tiny layers with an activation that the cards will lack."""
    g = Graph()
    x = g.input(normal(1024, 512))
    x = layers(g, x, g.feeds[x][:1], ["Relu"] * 6, 512)[0]
    x = g.op("Relu", g.op("MatMul", x, normal(512, 4)))
    return g.save(hexrun, layers(g, x, normal(1, 4), ["Tanh"] * 6, 4)[0])


@needs_a_real_clock
@pytest.mark.parametrize("estimates", [0, 1])
def test_auto_gives_a_card_only_what_pays_and_remembers(hexrun, estimates):
    options = cards(hexrun, "auto", lacks="tanh", launch_us=2000, idle=1, estimates=estimates)
    options += [*heavy_then_light(hexrun), "--threads", 1]
    first = hexrun(*options).stderr
    assert "auto takes" in first and " nodes and " in first and "; alone, " in first
    assert "was the fastest" in hexrun(*options).stderr
    report = hexrun.json("explain", *options)
    on_cards = [row for row in report["partitions"] if row["device"].startswith("card")]
    assert len(on_cards) == 1 and on_cards[0]["macs"] >= 6 * 1024 * 512 * 512
    assert report["forecasts"][0]["ms"] < report["forecasts"][0]["cpu_alone_ms"]


def test_auto_is_right_on_whatever_it_takes(hexrun, chain):
    assert_close(hexrun.outputs(*chain[0], *cards(hexrun, "auto", lacks="tanh"))[0], chain[1])


def test_auto_leaves_out_a_card_that_fails_and_asks_again_next_time(hexrun, chain):
    options = [*chain[0], *cards(hexrun, "auto", "card:1.fails=1")]
    assert all("auto leaves out card:1" in hexrun(*options).stderr for _ in range(2))


@needs_a_real_clock
def test_auto_chooses_again_when_the_size_changes_much(hexrun):
    g = Graph()
    g.save(hexrun, layers(g, g.input(normal(1, 512)), normal(1, 512), ["Relu"] * 8, 512)[0])
    script = f"""
os.environ.update({NO_DRIVERS})
options = {{"card": {{"launch_us": 8000, "idle": 1}}}}
session = hexrun.Session(
    "model.onnx", "auto", threads=1, plugins=[{str(PLUGIN)!r}], device_options=options, cache=""
)
for batch in [1, 4096, 1, 5000]:  # A card answers with zeros.
    print(next(iter(session.run({{"x0": np.ones((batch, 512), "f4")}}).values())).any())
"""
    result = run_script(hexrun.folder, script)
    assert result.stdout.split() == ["True", "False", "True", "False"]
    assert result.stderr.count("auto takes") == 2


def test_a_losing_split_keeps_its_meaning_and_names_its_cause(hexrun, chain):
    options = [*chain[0], *cards(hexrun, "card:0", lacks="tanh+relu", launch_us=20000, verbose=1)]
    first, second = (hexrun(*options).stderr for _ in range(2))
    for said in first, second:
        assert "the model is cut into 8 partitions, where card:0 declines Tanh" in said
    assert len(runs_in(second)) == 4 < len(runs_in(first))
    assert_close(hexrun.outputs(*options)[0], chain[1])


@needs_a_real_clock
def test_a_winning_split_has_no_such_notice(hexrun):
    options = [*heavy_then_light(hexrun), *cards(hexrun, "card:0", lacks="tanh", idle=1)]
    assert "CPU alone" not in hexrun(*options, "--threads", 1).stderr


def test_explain_starts_with_its_summary(hexrun, chain):
    options = [*chain[0], *cards(hexrun, "card:0", lacks="tanh+relu", launch_us=20000)]
    report = hexrun.json("explain", *options)
    assert [row["ms"] >= 20 for row in report["partitions"]][::2] == [True] * 4
    (forecast,) = report["forecasts"]
    assert forecast["ms"] >= 80
    gains = [(row["op"], row["nodes"], row["partitions"]) for row in forecast["gains"]]
    assert gains == [("Tanh", 3, 5), ("Relu", 1, 2)]
    brief, full = (hexrun("explain", *options, *more).stdout for more in ([], ["--nodes"]))
    assert brief.startswith("Device") and "A run takes about" in brief
    assert "declined" not in brief and "card:0 declined" in full and full.startswith(brief)


def test_a_backend_s_estimates_are_used(hexrun, chain):
    options = cards(hexrun, "card:0", launch_us=1000, bytes_per_us=0.1, estimates=1)
    (partition,) = hexrun.json("explain", *chain[0], *options)["partitions"]
    assert partition["copy_ms"] == pytest.approx(2 * 64 / 0.1 / 1000)


def test_a_trace_has_queues_and_copies(hexrun, chain):
    hexrun(*chain[0], *cards(hexrun, "card:0", lacks="tanh"), "--trace", "trace.json")
    events = json.loads((hexrun.folder / "trace.json").read_text())["traceEvents"]
    lanes = {event["args"]["name"] for event in events if event["ph"] == "M"}
    assert {"card:0", "queue of session", "queue of card:0", "copies from host to card:0"} <= lanes
    assert (
        sum(event["name"].startswith("tanh") and "type" in event["args"] for event in events) == 2
    )


def test_a_card_that_needs_fixed_shapes_gets_those_of_the_runs(hexrun, chain):
    options = cards(hexrun, "card:0", fixed=1, verbose=1)
    assert_close(hexrun.outputs(*chain[0], *options)[0], chain[1])
    assert devices_in(hexrun.report) == ["card:0"]
    said = hexrun("bench", *chain[0][:2], *options, "--shape", "x0=1..6x8").stderr
    assert len(set(runs_in(said))) == 4
    assert "any further shapes run as it was placed at load" in said


@needs_a_real_clock
def test_auto_gives_such_a_card_its_chance(hexrun):
    options = [*heavy_then_light(hexrun), *cards(hexrun, "auto", fixed=1, idle=1), "--threads", 1]
    assert "cpu" not in devices_in(hexrun.json("run", *options))


@needs_a_real_clock
def test_auto_answers_within_a_time_limit_that_its_search_would_pass(hexrun, chain):
    options = cards(hexrun, "auto", launch_us=300_000)  # A card alone is timed for 0.9 seconds.
    assert_close(hexrun.outputs(*chain[0], *options, "--timeout", 3.2)[0], chain[1])


def test_auto_is_right_after_the_model_s_file_is_overwritten(hexrun):
    g = Graph()
    y, wanted = layers(g, g.input(normal(2, 256)), normal(2, 256), ["Relu"] * 2, 256)
    g.save(hexrun, y)
    script = f"""
os.environ.update({NO_DRIVERS})
session = hexrun.Session("model.onnx", "auto", plugins=[{str(PLUGIN)!r}], cache="")
with open("model.onnx", "r+b") as file:
    file.write(bytes(os.path.getsize("model.onnx")))
np.save("out.npy", session.run({{"x0": np.load("in0.npy")}})[0])
"""
    assert "auto leaves out card:0" in run_script(hexrun.folder, script).stderr
    assert_close(np.load(hexrun.folder / "out.npy"), wanted)


@needs_a_real_clock
def test_the_borders_of_a_split_model_use_their_memory_again(hexrun):
    g = Graph()
    x = g.input(normal(256, 1024))
    for _ in range(10):
        longer = g.op("Concat", x, normal(16, 1024), axis=0)
        x = g.op("Tanh", g.op("MatMul", longer, normal(1024, 1024)))
    options = [*g.save(hexrun, x), *cards(hexrun, "card:0", lacks="tanh", idle=1), "--timeout", 60]

    def faults(runs):
        before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt
        assert hexrun.json("bench", *options, "--runs", runs)["placement"][0]["partitions"] > 1
        return resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt - before

    # One border has over 256 pages.
    assert (faults(110) - faults(10)) / 100 < 256
