"""RNN, GRU and LSTM, against the equations of ONNX's specification."""

import numpy as np
import pytest

from support.arithmetic import sigmoid
from support.command import normal
from support.devices import check
from support.onnx_graph import Graph

STEPS, FEATURES, HIDDEN = 4, 3, 5
LENGTHS = np.int32([4, 1, 3, 4, 2, 4, 4, 3])
X = normal(STEPS, len(LENGTHS), FEATURES)


def rnn(inputs, weights, bias, state, memory):
    return np.tanh(inputs + weights @ state + bias), memory


def gru(inputs, weights, bias, state, memory):
    (xz, xr, xh), (rz, rr, rh), (bz, br, bh) = (np.split(a, 3) for a in (inputs, weights, bias))
    z, r = sigmoid(xz + rz @ state + bz), sigmoid(xr + rr @ state + br)
    return (1 - z) * np.tanh(xh + rh @ (r * state) + bh) + z * state, memory


def gru_linear_first(inputs, weights, bias, state, memory):
    (xz, xr, xh), (hz, hr, hh) = np.split(inputs, 3), np.split(weights @ state + bias, 3)
    z, r = sigmoid(xz + hz), sigmoid(xr + hr)
    return (1 - z) * np.tanh(xh + r * hh) + z * state, memory


def lstm(inputs, weights, bias, state, memory):
    i, o, f, c = np.split(inputs + weights @ state + bias, 4)
    pi, po, pf = np.split(normal(3 * HIDDEN), 3)
    memory = sigmoid(f + pf * memory) * memory + sigmoid(i + pi * memory) * np.tanh(c)
    return sigmoid(o + po * memory) * np.tanh(memory), memory


def odd_lstm(inputs, weights, bias, state, memory):
    """Clipped, with coupled gates, and with three activations of its own."""
    i, o, _, c = np.split(np.clip(inputs + weights @ state + bias, -1.5, 1.5), 4)
    i, o = np.clip(0.25 * i + 0.5, 0, 1), np.clip(0.25 * o + 0.5, 0, 1)
    memory = (1 - i) * memory + i * np.where(c < 0, 0.1 * c, c)
    return o * np.tanh(memory), memory


ODD = {
    "clip": 1.5,
    "input_forget": 1,
    "activations": ["HardSigmoid", "LeakyRelu", "Tanh"] * 2,
    "activation_alpha": [0.25, 0.1] * 2,
}


@pytest.mark.parametrize("layout", [0, 1])
@pytest.mark.parametrize(
    ("op", "gates", "step", "attributes"),
    [
        ("RNN", 1, rnn, {}),
        ("GRU", 3, gru, {}),
        ("GRU", 3, gru_linear_first, {"linear_before_reset": 1}),
        ("LSTM", 4, lstm, {}),
        ("LSTM", 4, odd_lstm, ODD),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_both_directions_of_ragged_sequences(hexrun, op, gates, step, attributes, layout):
    width = gates * HIDDEN
    w, r, b = normal(2, width, FEATURES), normal(2, width, HIDDEN) / 2, normal(2, 2 * width)
    first = [normal(2, len(LENGTHS), HIDDEN, seed=seed) for seed in (1, 2)]
    y = np.zeros((STEPS, 2, len(LENGTHS), HIDDEN))
    state, memory = (one.astype(np.float64) for one in first)
    for d, i in np.ndindex(2, len(LENGTHS)):
        for t in range(LENGTHS[i])[:: -1 if d else 1]:
            inputs = w[d] @ X[t, i] + b[d, :width]
            state[d, i], memory[d, i] = step(inputs, r[d], b[d, width:], state[d, i], memory[d, i])
            y[t, d, i] = state[d, i]

    def laid_out(array, batch_axis=1):
        return np.moveaxis(array, batch_axis, 0) if layout else array

    g = Graph()
    count = 3 if op == "LSTM" else 2
    operands = [g.input(laid_out(X)), w, r, b, g.input(LENGTHS)]
    operands += [g.input(laid_out(one)) for one in first[: count - 1]]
    operands += [np.stack([normal(3 * HIDDEN)] * 2)] if step is lstm else []
    outputs = g.op(
        op, *operands, direction="bidirectional", layout=layout, outputs=count, **attributes
    )
    wanted = [laid_out(y, 2), laid_out(state), laid_out(memory)]
    check(hexrun, g, dict(zip(outputs, wanted, strict=False)), tuned=False)


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("Affine", lambda x: 0.5 * x - 2),
        ("ThresholdedRelu", lambda x: np.where(x > 0.5, x, 0)),
        ("ScaledTanh", lambda x: 0.5 * np.tanh(-2 * x)),
        ("Elu", lambda x: np.where(x < 0, 0.5 * np.expm1(x), x)),
        ("Softsign", lambda x: x / (1 + abs(x))),
        ("Softplus", lambda x: np.logaddexp(0, x)),
    ],
)
def test_the_rarer_activations(hexrun, name, function):
    w, r = normal(1, HIDDEN, FEATURES), normal(1, HIDDEN, HIDDEN) / 2
    states = [np.zeros((len(LENGTHS), HIDDEN))]
    for x in X:
        states.append(function(x @ w[0].T + states[-1] @ r[0].T))
    g = Graph()
    parameters = {"activation_alpha": [0.5], "activation_beta": [-2.0]}
    y = g.op("RNN", g.input(X), w, r, activations=[name], **parameters)
    check(hexrun, g, {y: np.array(states[1:])[:, None]}, tuned=False)


def test_an_empty_sequence_ends_with_a_state_of_zeros(hexrun):
    """So it does in ONNX Runtime."""
    g = Graph()
    weights, lengths = (normal(1, 5, FEATURES), normal(1, 5, 5)), g.input(np.int32([0]))
    _, last = g.op("RNN", g.input(X[:, :1]), *weights, "", lengths, normal(1, 1, 5), outputs=2)
    check(hexrun, g, {last: np.zeros((1, 1, 5))}, tuned=False)


def test_every_product_runs_on_the_tuned_backend(hexrun):
    g = Graph()
    y = g.op("LSTM", g.input(X), normal(1, 20, FEATURES), normal(1, 20, HIDDEN), hidden_size=HIDDEN)
    (placed,) = hexrun.json("run", *g.save(hexrun, y), "--no-fallback")["placement"]
    assert placed["macs"] == STEPS * len(LENGTHS) * 20 * (FEATURES + HIDDEN)


def test_a_state_for_another_number_of_directions_is_an_error(hexrun):
    g = Graph()
    weights = (normal(1, 5, FEATURES), normal(1, 5, 5))
    y = g.op("RNN", g.input(X), *weights, "", "", g.input(normal(2, len(LENGTHS), 5)))
    assert "cannot reshape [2,8,5] to [1,8,5]" in hexrun.fails(3, *g.save(hexrun, y))


def test_a_length_beyond_the_input_is_an_error(hexrun):
    g = Graph()
    y = g.op("RNN", g.input(X), normal(1, 5, FEATURES), normal(1, 5, 5), "", g.input(LENGTHS + 1))
    assert f"node '{y}'" in hexrun.fails(3, *g.save(hexrun, y), "--device", "cpu,ref")
