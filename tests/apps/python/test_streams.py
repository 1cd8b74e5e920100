"""Streams, and outputs in the caller's own arrays."""

import copy
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from onnx import TensorProto, helper

from support.command import assert_close, normal
from support.decoders import STATES, Decoder, feeds_of, some_tokens, step
from support.devices import require_device
from support.onnx_graph import Graph
from support.package import package, session_of

DECODER = Decoder()


@pytest.fixture
def session(tmp_path):
    return package.Session(DECODER.save(tmp_path), threads=2)


def steps(stream, tokens, *ends):
    parts = np.split(tokens, ends, axis=1)
    return np.concatenate([step(stream, part) for part in parts], axis=1)


@pytest.mark.parametrize("batch", [1, 3])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"optimize": False},
        {"device": "ref"},
        {"isolate": True},
        {"device": "auto", "cache": ""},
    ],
    ids=str,
)
def test_steps_give_what_one_pass_does(tmp_path, options, batch):
    stream = package.Session(DECODER.save(tmp_path), **options).stream(STATES)
    tokens = some_tokens(120, batch)
    assert [port.name for port in stream.inputs] == ["tokens", "seen"]
    # The cache outgrows its first memory at 69 tokens.
    assert_close(steps(stream, tokens, 5, 6, 7, 66, *range(67, 73), 119), DECODER(tokens))
    assert stream.length == 120


@pytest.mark.parametrize("device", ["vulkan", "opencl"])
def test_a_gpu_steps_cuts_and_copies(tmp_path, device):
    require_device(device)
    stream = package.Session(DECODER.save(tmp_path), device).stream(STATES)
    tokens = some_tokens(80)
    assert_close(steps(stream, tokens, 5, 6, 68, 69, 70), DECODER(tokens))
    other = stream.copy()
    other.cut(9)
    branch = np.concatenate([tokens[:, :9], some_tokens(2, seed=1)], axis=1)
    assert_close(steps(other, branch[:, 9:], 1), DECODER(branch)[:, 9:])
    assert_close(step(stream, tokens[:, :1]), DECODER(np.tile(tokens, 2))[:, 80:81])


def test_a_cache_of_16_bits_keeps_its_type(tmp_path):
    decoder = Decoder(dtype=np.float16)
    stream = package.Session(decoder.save(tmp_path)).stream(STATES)
    tokens = some_tokens(12)
    assert_close(steps(stream, tokens, 9, 10, 11), decoder(tokens), 2**-9)
    keys = (np.float64(decoder.table[tokens]) @ decoder.layers[0][1]).reshape(1, 12, 2, 8)
    state = stream.states()["past.0.key"]
    assert state.dtype == np.float16
    assert_close(state, keys.swapaxes(1, 2), 2**-10)


def test_a_cache_that_is_fed_by_hand_gives_the_same(session):
    tokens = some_tokens(9)
    past = {port.name: np.zeros((1, 2, 0, 8), np.float32) for port in session.inputs[2:]}
    for first, end in [(0, 4), (4, 5), (5, 6), (6, 9)]:
        outputs = session.run(feeds_of(tokens[:, first:end], first) | past)
        past = {name: outputs[name.replace("past", "present")] for name in past}
        assert_close(outputs["y"], DECODER(tokens)[:, first:end])


@pytest.mark.parametrize("device", ["cpu", "ref"])
def test_a_stream_is_cut_reset_and_copied(tmp_path, device):
    stream = package.Session(DECODER.save(tmp_path), device).stream(STATES)
    tokens = some_tokens(10)
    step(stream, tokens)
    twin, shorter = copy.copy(stream), stream.copy()
    shorter.cut(4)
    # Each writes where another has, or still holds, other tokens.
    for seed, (one, kept) in enumerate([(shorter, 4), (stream, 10), (twin, 10)], 1):
        whole = np.concatenate([tokens[:, :kept], some_tokens(3, seed=seed)], axis=1)
        assert_close(steps(one, whole[:, kept:], 1), DECODER(whole)[:, kept:])
    stream.cut(11)
    whole = np.concatenate([tokens, some_tokens(3, seed=2)[:, :1], tokens], axis=1)
    assert_close(step(stream, tokens), DECODER(whole)[:, 11:])
    stream.reset()
    assert (stream.length, stream.states()) == (0, {})
    assert_close(step(stream, some_tokens(2, batch=2)), DECODER(some_tokens(2, batch=2)))


def test_states_move_to_a_stream_of_another_session(tmp_path, session):
    tokens = some_tokens(8)
    stream = session.stream(STATES)
    step(stream, tokens[:, :6])
    other = package.Session(DECODER.save(tmp_path), "ref").stream(STATES)
    other.set_states(stream.states())
    assert other.length == 6
    assert_close(step(other, tokens[:, 6:]), DECODER(tokens)[:, 6:])


def test_a_stream_outlives_its_session(tmp_path):
    stream = package.Session(DECODER.save(tmp_path)).stream(STATES)
    assert_close(steps(stream, some_tokens(3), 2), DECODER(some_tokens(3)))


def test_copies_of_a_stream_run_at_once(session):
    prompt = some_tokens(60)
    stream = session.stream(STATES)
    step(stream, prompt)
    endings = [some_tokens(30, seed=seed) for seed in range(1, 7)]
    copies = [stream.copy() for _ in endings]
    with ThreadPoolExecutor(6) as pool:
        results = pool.map(lambda one, ending: steps(one, ending, *range(1, 30)), copies, endings)
    for ending, result in zip(endings, results, strict=True):
        assert_close(result, DECODER(np.concatenate([prompt, ending], axis=1))[:, 60:])


def with_state(graph, shape, element=TensorProto.FLOAT):
    graph.inputs.append(helper.make_tensor_value_info("h", element, shape))
    return "h"


@pytest.mark.parametrize("shape", [[2, 3, 4], [2, None, 4]], ids=str)
def test_a_state_that_does_not_grow_starts_at_zero(tmp_path, shape):
    x = normal(3, 4)
    g = Graph()
    total = g.op("Add", g.op("Mul", with_state(g, shape), np.float32(0.5)), g.input(x, "x"))
    y = g.op("Neg", total)
    stream = session_of(tmp_path, g, y, total).stream({"h": total})
    for factor in [1, 1.5, 1.75]:
        outputs = stream.run({"x": x})
        assert list(outputs) == [y]
        assert_close(outputs[y], np.stack([-factor * x] * 2))
    assert stream.length == 0


def test_the_batch_may_be_a_later_axis_of_the_input(tmp_path):
    x = normal(5, 3, 4)
    g = Graph()
    sums = g.op("ReduceSum", g.input(x, "x"), np.int64([0]))
    total = g.op("Add", with_state(g, [1, None, 4]), sums)
    stream = session_of(tmp_path, g, total).stream({"h": total})
    stream.run({"x": x})
    stream.run({"x": x})
    assert_close(stream.states()["h"], 2 * x.sum(0, keepdims=True))


@pytest.mark.parametrize(("shape", "axis"), [([None, 4], 0), ([1, 1, None, 4], 2), ([1, None], 1)])
def test_a_state_that_grows_starts_empty(tmp_path, shape, axis):
    x = normal(*(extent or 2 for extent in shape))
    g = Graph()
    longer = g.op("Concat", with_state(g, shape), g.input(x, "x"), axis=axis)
    stream = session_of(tmp_path, g, longer).stream({"h": longer})
    stream.run({"x": x})
    stream.run({"x": -x})
    stream.cut(3)
    assert_close(stream.states()["h"], np.concatenate([x, -x], axis).take([0, 1, 2], axis))


def growing(tmp_path, shape, axis, window=None):
    """A session whose state gains each `x`, and the pair for its streams."""
    g = Graph()
    g.inputs.append(helper.make_tensor_value_info("x", TensorProto.FLOAT, shape))
    longer = g.op("Concat", with_state(g, shape), "x", axis=axis)
    if window:
        longer = g.op("Slice", longer, [-window], [99], [axis])
    return session_of(tmp_path, g, longer), {"h": longer}


def test_an_empty_step_changes_nothing(tmp_path):
    session, states = growing(tmp_path, [1, 2, None, 4], 2)
    stream, x = session.stream(states), normal(1, 2, 3, 4)
    for tokens in [0, 3, 0]:
        stream.run({"x": x[:, :, :tokens]})
    stream.cut(2)
    assert_close(stream.states()["h"], x[:, :, :2])


def test_a_length_is_found_on_any_axis(tmp_path):
    g, x = Graph(), normal(1, 3, 2, 4)
    g.inputs.append(helper.make_tensor_value_info("x", TensorProto.FLOAT, [None, None, 2, 4]))
    longer = g.op("Concat", with_state(g, [None, None, 2, 4]), "x", axis=1)
    stream = session_of(tmp_path, g, longer).stream({"h": longer})
    stream.run({"x": x})
    stream.cut(1)
    assert_close(stream.states()["h"], x[:, :1])


@pytest.mark.parametrize("shape", [[1, None, 4], [2, None, 3, 4]], ids=str)
def test_the_length_of_an_unusual_state_is_not_guessed(tmp_path, shape):
    session, states = growing(tmp_path, shape, 1)
    stream, x = session.stream(states), normal(*(extent or 5 for extent in shape))
    stream.set_states({"h": x})
    with pytest.raises(package.UsageError, match="only the next run can show"):
        stream.cut(2)
    stream.run({"x": x})
    assert stream.length == 10


def test_a_length_that_could_be_the_heads_waits_for_the_next_step(tmp_path):
    session, states = growing(tmp_path, [None, None, None, 4], 1)
    stream, x = session.stream(states), normal(1, 3, 2, 4)
    stream.run({"x": x})
    with pytest.raises(package.UsageError, match="only the next run can show"):
        stream.cut(1)
    stream.run({"x": x})
    assert stream.length == 6


def test_a_window_that_its_first_chunk_fills_is_not_taken_for_a_batch(tmp_path):
    g, x = Graph(), normal(3, 4)
    g.inputs.append(helper.make_tensor_value_info("x", TensorProto.FLOAT, [None, 4]))
    seen = g.op("Concat", with_state(g, [None, 4]), "x", axis=0)
    window = g.op("Slice", seen, [-3], [99], [0])
    means = [g.op("ReduceMean", rows, np.int64([0])) for rows in (window, seen)]
    # The first mean is the same however the state starts, and the second is not.
    stream = session_of(tmp_path, g, means[0], window).stream({"h": window})
    assert_close(stream.run({"x": x})[0], x.mean(0, keepdims=True))
    stream = session_of(tmp_path, g, means[1], window).stream({"h": window})
    with pytest.raises(package.UsageError, match="'h' could start empty or as zeros"):
        stream.run({"x": x})
    stream.set_states({"h": x[:0]})
    assert_close(stream.run({"x": x})[0], x.mean(0, keepdims=True))


def test_a_batch_of_one_that_an_empty_state_would_erase_starts_at_zero(tmp_path):
    g, x = Graph(), normal(1, 4)
    change = g.op("Sub", g.input(x, "x"), with_state(g, [None, 4]))
    last = g.op("Relu", "x")
    stream = session_of(tmp_path, g, change, last).stream({"h": last})
    assert_close(stream.run({"x": x})[0], x)
    assert_close(stream.run({"x": x})[0], np.minimum(x, 0))


def test_a_window_that_has_slid_cannot_be_cut(tmp_path):
    session, states = growing(tmp_path, [1, 2, None, 4], 2, window=2)
    stream = session.stream(states)
    for _ in range(3):
        stream.run({"x": normal(1, 2, 1, 4)})
    with pytest.raises(package.UsageError, match="'h' does not grow"):
        stream.cut(1)


@pytest.mark.parametrize(
    ("states", "message"),
    [
        ({"pasts.*": "present.*"}, "'pasts.\\*' matches no input"),
        ({"past.*": "future.*"}, "'future.\\*' matches no output"),
        ({"past.0.kee": "y"}, "did you mean 'past.0.key'"),
        ({"past.*": "present.0.key"}, "the same number of stars"),
        ({"past.0.*": "present.*.key"}, "with the same text for each star"),
        ({"past.*": "present.*", "past.0.key": "present.1.key"}, "paired with two outputs"),
        ({"tokens": "y"}, "'y' is f32.*cannot feed the input 'tokens', which is i64"),
        ({"past.0.key": "y"}, "cannot feed the input 'past.0.key'"),
        ({}, "at least one state"),
        (["past.*"], "must be a dict"),
    ],
)
def test_bad_states_are_refused(session, states, message):
    with pytest.raises(package.UsageError, match=message):
        session.stream(states)


def test_a_failure_leaves_the_stream_as_it_was(session):
    tokens = some_tokens(6)
    stream = session.stream(STATES)
    good = feeds_of(tokens[:, 4:], 4)
    with pytest.raises(package.InvalidError, match="index 50"):
        step(stream, np.int64([[50]]))
    step(stream, tokens[:, :4])
    for inputs, message in [
        (good | {"tokens": np.int64([[0, 50]])}, "index 50"),
        (feeds_of(tokens[:, 4:], 2), "there are 6 keys"),
        (feeds_of(some_tokens(2, batch=2), 4), "only their tokens may differ"),
        ({"tokens": tokens}, "'seen' is missing"),
        (good | {"past.0.key": normal(1, 2, 4, 8)}, "is a state of the stream"),
    ]:
        with pytest.raises(package.InvalidError, match=message):
            stream.run(inputs)
    with pytest.raises(package.InvalidError, match="bound to it is f32\\[1,2,31\\]"):
        stream.run(good, out={"y": normal(1, 2, 31)})
    with pytest.raises(package.InvalidError, match=r"past.1.key.*the model needs"):
        stream.set_states({"past.0.key": normal(1, 2, 1, 8), "past.1.key": normal(1, 3, 1, 8)})
    for length in [-1, 5, 2**70]:
        with pytest.raises(package.UsageError, match="length 4 cannot be cut"):
            stream.cut(length)
    assert_close(stream.run(good)["y"], DECODER(tokens)[:, 4:])


def test_a_state_that_does_not_grow_cannot_be_cut(tmp_path):
    g = Graph()
    x = g.input(normal(2), "x")
    g.inputs.append(helper.make_tensor_value_info("all", TensorProto.FLOAT, [None]))
    longer, total = g.op("Concat", "all", x, axis=0), g.op("Add", with_state(g, [2]), x)
    stream = session_of(tmp_path, g, longer, total).stream({"all": longer, "h": total})
    stream.run({"x": normal(2)})
    with pytest.raises(package.UsageError, match="'h' does not grow"):
        stream.cut(1)
    assert stream.length == 2


def test_a_cache_past_the_memory_limit_is_refused(tmp_path):
    decoder = Decoder(layers=8)
    stream = package.Session(decoder.save(tmp_path), memory_limit_mb=4).stream(STATES)
    tokens = some_tokens(5000)
    with pytest.raises(package.OutOfMemoryError, match=r"a cache of \d+ tokens.*memory limit"):
        steps(stream, tokens, *range(20, 5000, 20))
    # A token's keys and values take 1 KB in all, and a quarter more is kept for growth.
    assert 2400 < stream.length < 4096
    stream.cut(30)
    assert_close(step(stream, tokens[:, 30:31]), decoder(tokens[:, :31])[:, 30:])


def test_two_threads_cannot_use_one_stream_at_once(session):
    stream = session.stream(STATES)
    tokens = some_tokens(1500)
    refusals, is_done = [], threading.Event()

    def interfere():
        while not is_done.is_set() and not refusals:
            try:
                stream.copy()
            except package.UsageError as error:
                refusals.append(str(error))

    with ThreadPoolExecutor(1) as pool:
        pool.submit(interfere)
        try:
            for _ in range(200):
                stream.reset()
                y = stream.run(feeds_of(tokens, 0))["y"]
                if refusals:
                    break
        finally:
            is_done.set()
    assert "the stream is in use by another call" in refusals[0]
    assert_close(y, DECODER(tokens))


@pytest.mark.parametrize("device", ["cpu", "ref"])
def test_outputs_go_into_the_callers_arrays(tmp_path, device):
    x = normal(3, 4)
    g = Graph()
    name = g.input(x, "x")
    made = [g.op("Neg", name), g.op("NonZero", name), g.op("Identity", name), g.op("Shape", name)]
    session = session_of(tmp_path, g, *made, device=device)
    wanted = [-x, np.int64(np.nonzero(x)), x, np.int64([3, 4])]
    out = {name: np.zeros_like(value, order="C") for name, value in zip(made, wanted, strict=True)}
    outputs = session.run({"x": x}, out=out)
    for name, value in zip(made, wanted, strict=True):
        assert outputs[name] is out[name]
        np.testing.assert_array_equal(out[name], value)


def test_a_stream_writes_into_the_callers_array(session):
    stream, y = session.stream(STATES), np.zeros((1, 1, 32), np.float32)
    tokens = some_tokens(3)
    for i in range(3):
        stream.run(feeds_of(tokens[:, i : i + 1], i), out={"y": y})
        assert_close(y, DECODER(tokens)[:, i : i + 1])
    with pytest.raises(package.UsageError, match="is a state of the stream"):
        stream.run(feeds_of(tokens[:, :1], 3), out={"present.0.key": normal(1, 2, 4, 8)})


def test_bad_arrays_for_outputs_are_refused(tmp_path):
    x, room = normal(3, 4), normal(3, 4)
    g = Graph()
    first, second = g.op("Neg", g.input(x, "x")), g.op("Abs", "x")
    session = session_of(tmp_path, g, first, second)
    for out, message in [
        ({"neg": room}, "no output 'neg' to bind; did you mean 'neg0'"),
        ({first: x}, "overlaps an input"),
        ({first: room, second: room}, "overlaps another output"),
        ({first: np.zeros((3, 4))}, "is f32\\[3,4\\], but the memory that is bound to it is f64"),
        ({first: normal(4, 3).T}, "C-contiguous"),
        ({first: [0] * 12}, "NumPy array"),
    ]:
        with pytest.raises(package.Error, match=message):
            session.run({"x": x}, out=out)
