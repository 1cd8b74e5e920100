"""Attention with a KV cache, streams, and packed weights, against NumPy."""

import collections
import os
import subprocess
import sys

import numpy as np
import pytest
from onnx import helper

from support.command import TEST_PLUGINS, assert_close, normal
from support.devices import VALIDATION, new_driver, oclgrind
from support.onnx_graph import Graph
from support.package import PRELUDE, package

HEADS, SHARED_HEADS, SIZE = 6, 2, 16
LEAST = np.finfo(np.float32).min


class MicrosoftGraph(Graph):
    def contrib(self, kind, *operands, **attributes):
        result = self.op(kind, *operands, **attributes)
        self.nodes[-1].domain = "com.microsoft"
        return result

    def proto(self, *outputs):
        model = super().proto(*outputs)
        model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
        return model


def run(hexrun, gpu, graph, *outputs, **device_options):
    """Returns the outputs, and the kernel of each row of the profile that has nodes."""
    options = [f"--device-option={gpu}.{key}={value}" for key, value in device_options.items()]
    options += ["--device", gpu, "--no-fallback", "--profile"]
    got = hexrun.outputs(*graph.save(hexrun, *outputs), *options)
    return got, [row["kernel"] for row in hexrun.report["profile"] if row["nodes"]]


def attended(queries, keys, values, bias):
    """A query that sees no key gives zeros."""
    keys, values = (np.repeat(np.float64(x), HEADS // SHARED_HEADS, 1) for x in (keys, values))
    scores = queries @ keys.swapaxes(2, 3) / np.sqrt(queries.shape[3]) + bias
    powers = np.exp(scores - np.maximum(scores.max(3, keepdims=True), -1e300))
    return powers / np.maximum(powers.sum(3, keepdims=True), 1e-300) @ values


def causal_bias(queries, keys):
    return np.where(np.tri(queries, keys, keys - queries, dtype=bool), 0, -np.inf)


# Attention


def attention_graph(queries, past, mask=None, size=SIZE, **attributes):
    """Returns the graph, its outputs, and Q with the whole of K and of V."""
    q = normal(2, HEADS, queries, size)
    k, v = (normal(2, SHARED_HEADS, past + queries, size, seed=seed) for seed in (1, 2))
    g = Graph(opset=23)
    operands = [g.input(q), g.input(k[:, :, past:]), g.input(v[:, :, past:])]
    operands += ["" if mask is None else g.input(mask)]
    operands += [g.input(k[:, :, :past]), g.input(v[:, :, :past])]
    return g, g.op("Attention", *operands, outputs=3, scale=size**-0.5, **attributes), (q, k, v)


@pytest.mark.parametrize(
    ("queries", "past", "size", "kernel"),
    [
        (1, 0, 16, "attend_token"),
        (1, 127, 16, "attend_token"),
        (1, 128, 64, "attend_token"),
        (4, 700, 18, "attend_token"),
        (5, 0, 16, "attend_prompt_64"),
        (65, 31, 16, "attend_prompt_64"),
        (33, 100, 64, "attend_prompt_32"),
        (9, 3, 256, "attend_token"),
    ],
)
def test_each_kernel_of_cached_attention(hexrun, gpu, queries, past, size, kernel):
    g, outputs, (q, k, v) = attention_graph(queries, past, size=size, is_causal=1)
    (y, keys, values), kernels = run(hexrun, gpu, g, *outputs, busy_groups=16)
    assert kernels == [kernel]
    assert_close(y, attended(q, k, v, causal_bias(queries, past + queries)))
    assert np.array_equal(keys, k)
    assert np.array_equal(values, v)


@pytest.mark.parametrize("queries", [3, 40])
@pytest.mark.parametrize("hidden", [False, -np.inf, LEAST])
def test_masks_with_padding_holes_and_blind_rows(hexrun, gpu, queries, hidden):
    seen = np.tile(causal_bias(queries, queries + 150) == 0, (2, 1, 1, 1))
    seen[0, :, :, :140] = False
    seen[1, :, 1, 20:30] = False
    seen[1, :, 2] = False
    mask = seen if hidden is False else np.where(seen, 0, hidden).astype(np.float32)
    g, outputs, (q, k, v) = attention_graph(queries, 150, mask)
    (y, _, _), _ = run(hexrun, gpu, g, *outputs)
    # The least float absorbs the scores, so a row of it has equal weights.
    assert_close(y, attended(q, k, v, np.where(seen, 0, -np.inf) if hidden is False else mask))


@pytest.mark.parametrize("queries", [1, 40])
def test_the_keys_before_a_masks_first_are_never_read(hexrun, gpu, queries):
    seen = np.ones((2, 1, queries, 150 + queries), bool)
    seen[..., :100] = False
    g, outputs, (q, k, v) = attention_graph(queries, 150, seen)
    wanted = attended(q, k, v, np.where(seen, 0, -np.inf))
    v[:, :, :100] = np.nan
    (y, _, _), _ = run(hexrun, gpu, g, *outputs)
    assert_close(y, wanted)


def test_a_present_that_another_node_reads_comes_from_the_lowering(hexrun, gpu):
    g, (y, keys, _), (q, k, v) = attention_graph(2, 5)
    (got, negated), kernels = run(hexrun, gpu, g, y, g.op("Neg", keys))
    assert "attend_token" not in kernels
    assert_close(got, attended(q, k, v, 0))
    assert np.array_equal(negated, -k)


@pytest.mark.parametrize("gpu", ["opencl"], indirect=True)
@pytest.mark.parametrize("queries", [1, 5])
def test_oclgrind_finds_no_bad_access_and_no_race_in_attention(hexrun, gpu, queries):
    hexrun.environment |= oclgrind()
    g, outputs, _ = attention_graph(queries, 3, np.ones((1, 1, 1, queries + 3), bool), size=6)
    options = ["--device", gpu, "--no-fallback", "--cache-dir", ""]
    assert "Kernel:" not in hexrun(*g.save(hexrun, *outputs), *options).stderr


# Streams


def save_decoder(folder):
    """Two layers of causal attention, whose keys and values are the first heads of the queries."""
    g = Graph(opset=23)
    x = g.input(normal(1, HEADS, 1, SIZE), "x")
    presents = []
    for layer in range(2):
        k, v, _ = g.op("Split", x, np.int64([2, 2, 2]), axis=1, outputs=3)
        past = [g.input(normal(1, 2, 0, SIZE), f"past.{layer}.{part}") for part in "kv"]
        x, *_ = g.op("Attention", x, k, v, "", *past, outputs=3, is_causal=1)
        g.nodes[-1].output[1:] = [f"present.{layer}.{part}" for part in "kv"]
        presents += g.nodes[-1].output[1:]
    for port in g.inputs:
        dims = port.type.tensor_type.shape.dim
        dims[0].dim_value, dims[3].dim_value = 1, SIZE
        dims[1].dim_value = HEADS if port.name == "x" else SHARED_HEADS
    (folder / "model.onnx").write_bytes(g.proto(x, *presents).SerializeToString())
    return folder / "model.onnx"


def decoded(x):
    for _ in range(2):
        x = attended(x, x[:, :2], x[:, 2:4], causal_bias(x.shape[2], x.shape[2]))
    return x


@pytest.fixture
def stream(tmp_path, gpu):
    session = package.Session(save_decoder(tmp_path), gpu, fallback=False)
    return session.stream({"past.*": "present.*"})


def assert_goes_on(stream, x, *ends):
    """Feeds the tokens of x from the stream's length up to each end in turn."""
    wanted = decoded(x)
    for end in ends:
        start = stream.length
        assert_close(stream.run({"x": x[:, :, start:end]})[0], wanted[:, :, start:end])
        assert stream.length == end


def test_a_stream_outgrows_its_first_memory(stream):
    """The first block has 512 KiB, which is 2,048 tokens."""
    x = normal(1, HEADS, 2051, SIZE)
    assert_goes_on(stream, x, 9, 10, 11, 2047, 2048, 2049, 2051)
    assert np.array_equal(stream.states()["past.0.v"], x[:, 2:4])


def test_copies_of_a_stream_diverge(stream):
    x = normal(1, HEADS, 12, SIZE)
    other = np.concatenate([x[:, :, :8], normal(1, HEADS, 4, SIZE)], 2)
    assert_goes_on(stream, x, 8)
    fork = stream.copy()
    for end in range(9, 13):
        assert_goes_on(stream, x, end)
        assert_goes_on(fork, other, end)


def test_a_cut_stream_leaves_its_copy_whole(stream):
    x = normal(1, HEADS, 12, SIZE)
    other = np.concatenate([x[:, :, :4], normal(1, HEADS, 8, SIZE)], 2)
    assert_goes_on(stream, x, 10)
    whole = stream.copy()
    stream.cut(4)
    assert np.array_equal(stream.states()["past.0.k"], x[:, :2, :4])
    assert_goes_on(stream, other, 5, 12)
    assert_goes_on(whole, x, 12)
    whole.cut(4)
    assert_goes_on(whole, other, 6)


def test_a_state_from_the_host_joins_those_on_the_device(stream):
    x = normal(1, HEADS, 9, SIZE)
    assert_goes_on(stream, x, 7)
    stream.set_states({"past.0.k": x[:, :2, :7]})
    assert_goes_on(stream, x, 8, 9)


def test_a_stream_with_a_cache_of_16_bits(tmp_path, gpu):
    """The values go from below the least normal fp16 to near the greatest."""
    g = Graph(opset=23)
    x = normal(1, HEADS, 6, SIZE)
    v = np.float16(x[:, :2] * np.logspace(-7, 4, SIZE))
    q, k = np.float16(x), np.float16(x[:, 2:4])
    given = zip("qkv", (q, k, v), strict=True)
    operands = [g.input(one[:, :, :3], name, fixed=True) for name, one in given]
    operands += ["", *(g.input(k[:, :, :0], f"past.{part}") for part in "kv")]
    y, *_ = g.op("Attention", *operands, outputs=3, is_causal=1)
    g.nodes[-1].output[1:] = ["present.k", "present.v"]
    (tmp_path / "m.onnx").write_bytes(g.proto(y, "present.k", "present.v").SerializeToString())
    stream = package.Session(tmp_path / "m.onnx", gpu).stream({"past.*": "present.*"})
    stream.set_states({"past.k": k[:, :, :0], "past.v": v[:, :, :0]})
    for tokens in (slice(0, 3), slice(3, 6)):
        got = stream.run({"q": q[:, :, tokens], "k": k[:, :, tokens], "v": v[:, :, tokens]})[0]
    assert_close(got, attended(np.float64(q), k, v, causal_bias(6, 6))[:, :, 3:], 2**-10)
    assert np.array_equal(stream.states()["past.v"], v)


@pytest.mark.parametrize("gpu", ["vulkan"], indirect=True)
def test_a_step_beyond_the_devices_limits_leaves_the_stream_as_it_was(stream):
    """A thread on lavapipe has a limited number of loop iterations."""
    x = normal(1, HEADS, 7, SIZE)
    assert_goes_on(stream, x, 6)
    with pytest.raises(package.Error, match="this device attends to at most"):
        stream.run({"x": np.zeros((1, HEADS, 40000, SIZE), np.float32)})
    assert_goes_on(stream, x, 7)


STEPS = """
stream = hexrun.Session("model.onnx", "vulkan").stream({"past.*": "present.*"})
for tokens in (20, 1, 1, 1, 1, 2040, 1):
    print("step", file=sys.stderr, flush=True)
    stream.run({"x": np.ones((1, 6, tokens, 16), np.float32)})
"""


@pytest.mark.parametrize("gpu", ["vulkan"], indirect=True)
@pytest.mark.parametrize(("device", "copies"), [("discrete", 3), ("poor", 0)])
def test_a_step_copies_no_cache_and_records_nothing(tmp_path, gpu, device, copies):
    """A card copies the token, the table of lengths and the output."""
    save_decoder(tmp_path)
    driver = new_driver(gpu)
    libraries = driver["LD_LIBRARY_PATH"]
    environment = os.environ | driver | VALIDATION | {"SPY_DEVICE": device, "SPY_FAIL": ""}
    environment["SPY_LOADER"] = f"{libraries}/libvulkan.so.1"
    environment["LD_LIBRARY_PATH"] = f"{TEST_PLUGINS / 'vulkan'}:{libraries}"
    command = [sys.executable, "-B", "-c", PRELUDE + STEPS]
    result = subprocess.run(
        command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=300
    )
    assert result.returncode == 0, result.stderr
    assert "Validation" not in result.stdout + result.stderr
    steps = [
        collections.Counter(line.split()[1] for line in step.splitlines() if line[:4] == "spy ")
        for step in result.stderr.split("step\n")[1:]
    ]
    warm = collections.Counter(vkQueueSubmit=1, vkWaitForFences=1, vkCmdCopyBuffer=copies)
    assert steps[2:5] == [+warm] * 3
    assert not any(step["vkCreateComputePipelines"] for step in steps[1:])


def test_sequences_of_unequal_lengths_in_a_stream(tmp_path, gpu):
    """The shorter prompt is padded at its end, and its next token takes the padding's place."""
    g = MicrosoftGraph()
    q, k, v = normal(2, HEADS, 7, SIZE), normal(2, 2, 7, SIZE), normal(2, 2, 7, SIZE, seed=1)
    operands = [g.input(normal(2, 1, 1), name) for name in "qkv"]
    operands += [g.input(normal(2, 2, 0, SIZE), f"past.{part}") for part in "kv"]
    operands += [g.input(np.int32([0, 0]), "last"), g.input(np.array(0, np.int32), "total")]
    y, *_ = g.contrib("GroupQueryAttention", *operands, outputs=3, num_heads=HEADS, kv_num_heads=2)
    g.nodes[-1].output[1:] = ["present.k", "present.v"]
    (tmp_path / "m.onnx").write_bytes(g.proto(y, "present.k", "present.v").SerializeToString())
    stream = package.Session(tmp_path / "m.onnx", gpu).stream({"past.*": "present.*"})
    stream.set_states({f"past.{part}": normal(2, 2, 0, SIZE) for part in "kv"})
    wanted = attended(q, k, v, causal_bias(7, 7))

    def tokens_of(x, places):
        return np.stack([x[i][:, own].swapaxes(0, 1) for i, own in enumerate(places)])

    def step(places, last):
        given = zip("qkv", (q, k, v), strict=True)
        feeds = {name: tokens_of(x, places).reshape(2, len(places[0]), -1) for name, x in given}
        feeds |= {"last": np.int32(last), "total": np.array(max(last) + 1, np.int32)}
        return stream.run(feeds)[0].reshape(2, -1, HEADS, SIZE)

    step([[0, 1, 2, 3, 4], [0, 1, 6, 6, 6]], [4, 1])
    for places in ([[5], [2]], [[6], [3]]):
        assert_close(step(places, [own[0] for own in places]), tokens_of(wanted, places))
    k[1, :, 4:] = 0
    assert np.array_equal(stream.states()["past.k"], k)


# Linear layers


def packed_layer(g, x, k, n, bits=4, block=32, has_zeros=False, seed=0):
    """Returns a MatMulNBits, and its weights as [k, n]."""
    blocks = -(-k // block)
    codes = np.random.RandomState(seed).randint(1 << bits, size=(n, blocks, block))
    scales = normal(n, blocks, seed=seed) / (1 << bits) / np.float32(np.sqrt(k))
    zeros = np.abs(normal(n, blocks, seed=9)) * 3 if has_zeros else np.full((n, 1), 1 << bits - 1)
    packed = (codes.reshape(n, blocks, -1, 8 // bits) << np.arange(0, 8, bits)).sum(3)
    operands = [x, np.uint8(packed), scales, *([zeros] if has_zeros else [])]
    y = g.contrib("MatMulNBits", *operands, K=k, N=n, bits=bits, block_size=block)
    return y, ((codes - np.float64(zeros)[..., None]) * scales[..., None]).reshape(n, -1)[:, :k].T


@pytest.mark.parametrize(("rows", "kernel"), [(1, "linear"), (8, "linear"), (17, "gemm")])
@pytest.mark.parametrize(
    ("k", "n", "bits", "block", "has_zeros"),
    [
        (576, 67, 4, 32, False),
        (2050, 130, 4, 128, True),
        (75, 3, 8, 16, True),
        (64, 64, 2, 16, False),
    ],
)
def test_packed_weights(hexrun, gpu, rows, kernel, k, n, bits, block, has_zeros):
    g, x, bias = MicrosoftGraph(), normal(rows, k), normal(n)
    y, weights = packed_layer(g, g.input(x, fixed=True), k, n, bits, block, has_zeros)
    (got,), kernels = run(hexrun, gpu, g, g.op("Add", y, bias))
    assert [name.split("_")[0] for name in kernels] == [kernel]
    assert_close(got, x @ weights + bias)


def test_wide_weights_are_unpacked_in_slices(hexrun, gpu):
    g, x = MicrosoftGraph(), normal(9, 1024)
    y, weights = packed_layer(g, g.input(x, fixed=True), 1024, 8201)
    (got,), _ = run(hexrun, gpu, g, g.op("Add", y, normal(8201)))
    assert_close(got, x @ weights + normal(8201))


def float_layer(g, x, k, n, seed, kept_bits):
    weights = (normal(k, n, seed=seed) / np.float32(np.sqrt(k))).view(np.int32)
    weights = (weights & -(1 << 32 - kept_bits)).view(np.float32)
    return g.op("MatMul", x, weights), np.float64(weights)


@pytest.mark.parametrize("family", ["generic", "nvidia"])
@pytest.mark.parametrize("weights", ["fp32", "bf16", "4-bit"])
def test_a_step_of_a_gated_mlp_is_two_dispatches(hexrun, gpu, family, weights):
    g, x, gains = MicrosoftGraph(opset=23), normal(1, 2, 258), normal(258)

    def layer(rows, k, n, seed):
        if weights == "4-bit":
            return packed_layer(g, rows, k, n, seed=seed)
        return float_layer(g, rows, k, n, seed, 16 if weights == "bf16" else 32)

    given = g.input(x, fixed=True)
    norm = g.op("RMSNormalization", given, gains, epsilon=0.01)
    (gate, of_gate), (up, of_up) = layer(norm, 258, 301, 1), layer(norm, 258, 301, 2)
    gated = g.op("Mul", g.op("Mul", gate, g.op("Sigmoid", gate)), up)
    down, of_down = layer(gated, 301, 258, 3)
    (got,), kernels = run(hexrun, gpu, g, g.op("Add", given, down), family=family, busy_groups=99)
    assert kernels == ["linear", "linear"]
    rows = x / np.sqrt(np.mean(np.float64(x) ** 2, 2, keepdims=True) + 0.01) * gains
    gates = rows @ of_gate
    assert_close(got, x + (gates / (1 + np.exp(-gates)) * (rows @ of_up)) @ of_down)


@pytest.mark.parametrize(("rows", "kernel"), [(2, "linear"), (19, "gemm")])
@pytest.mark.parametrize("weights", ["fp32", "bf16", "mixed", "4-bit"])
def test_layers_of_one_input_are_one_dispatch(hexrun, gpu, rows, kernel, weights):
    """Only the first two have a bias. Under `mixed`, only the second needs 32 bits."""
    g, x, gains = MicrosoftGraph(opset=23), normal(1, rows, 258), normal(258)
    norm = g.op("RMSNormalization", g.input(x, fixed=True), gains, epsilon=0.01)
    value = x / np.sqrt(np.mean(np.float64(x) ** 2, 2, keepdims=True) + 0.01) * gains
    expected = {}
    for seed, n in enumerate([300, 260, 256]):
        if weights == "4-bit":
            y, matrix = packed_layer(g, norm, 258, n, has_zeros=True, seed=seed)
        else:
            is_wide = weights == "fp32" or (weights, seed) == ("mixed", 1)
            y, matrix = float_layer(g, norm, 258, n, seed, 32 if is_wide else 16)
        bias = normal(n, seed=seed) * (seed < 2)
        heads = g.op("Reshape", g.op("Add", y, bias) if seed < 2 else y, [1, rows, -1, 4])
        expected[g.op("Neg", heads)] = -(value @ matrix + bias).reshape(1, rows, -1, 4)
    got, kernels = run(hexrun, gpu, g, *expected)
    products = [name.split("_")[0] for name in kernels if name.startswith(("linear", "gemm"))]
    assert products == [kernel]
    for one, wanted in zip(got, expected.values(), strict=True):
        assert_close(one, wanted)


def test_layers_of_one_input_that_differ_stay_apart(hexrun, gpu):
    g, x = MicrosoftGraph(), normal(1, 64)
    name = g.input(x, fixed=True)
    forms = [
        (8, 4, 32, False),
        (8, 8, 32, False),
        (8, 4, 16, False),
        (8, 4, 32, True),
        (7, 4, 32, False),
    ]
    layers = [packed_layer(g, name, 64, *form) for form in forms]
    joined = g.op("Concat", *(y for y, _ in layers), axis=1)
    (got,), kernels = run(hexrun, gpu, g, joined)
    assert kernels.count("linear") == len(forms)
    assert_close(got, np.concatenate([x @ matrix for _, matrix in layers], 1))
