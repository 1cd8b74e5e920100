"""Nodes that are not implemented, or cannot work, are refused with their reason."""

import numpy as np
import pytest

from support.command import normal
from support.microsoft import MicrosoftGraph

X, ROW, IMAGE, TABLE = normal(1, 2, 16), normal(16), normal(1, 2, 4, 4), normal(4, 4)
BYTES, SCALES, IDS = np.zeros((3, 1, 8), np.uint8), normal(3, 1), np.int32([[0, 1]])
PAST, ONE, TWO = normal(1, 2, 3, 8), np.int32([1]), np.int32([2])
BITS = {"K": 16, "N": 3, "block_size": 16}
GROUPS = {"num_heads": 2, "kv_num_heads": 2}
HEADS = {"num_heads": 2}
PROMPT = [X, X, X, "", "", ONE, TWO]
ENCODER = [X, normal(16, 48), normal(48)]
EXPERTS = [X, normal(2, 3), normal(3, 4, 16), "", normal(3, 16, 4)]


def message(hexrun, code, op, operands, attributes, fixed=True):
    g = MicrosoftGraph()
    inputs = [x if isinstance(x, str) else g.input(np.asarray(x), fixed=fixed) for x in operands]
    y = np.atleast_1d(g.microsoft(op, *inputs, **attributes))[0]
    said = hexrun.fails(code, *g.save(hexrun, y), "--device", "cpu,ref")
    assert f"'{op.lower()}0'" in said
    return said


def words_only(value):
    return value if isinstance(value, str) else ""


@pytest.mark.parametrize(
    ("op", "operands", "attributes", "words"),
    [
        ("MatMulNBits", [X, BYTES, SCALES], BITS | {"bits": 3}, "2, 4 or 8"),
        ("MatMulNBits", [X, BYTES, SCALES], BITS | {"weight_prepacked": 1}, "CUDA"),
        ("GroupQueryAttention", PROMPT, GROUPS | {"k_quant_type": "PER_TENSOR"}, "quantised KV"),
        ("Attention", ENCODER, HEADS | {"do_rotary": 1}, "do_rotary"),
        ("Attention", [*ENCODER, np.ones((1, 1, 2, 2), np.int32)], HEADS, "rank 4"),
        ("MultiHeadAttention", [X, X, X, *[""] * 6, ONE], HEADS, "cache_indirection"),
        ("RotaryEmbedding", [X, IDS, TABLE, TABLE], {"is_packed_batching": 1}, "is_packed"),
        ("FusedConv", [IMAGE, IMAGE], {"activation": "Cos"}, "'Cos'"),
        ("MoE", EXPERTS, {"use_sparse_mixer": 1}, "use_sparse_mixer"),
        ("LinearAttention", [X] * 3, {"state_window": 2, "outputs": 2}, "state_window"),
        ("Gelu", [X], {"colour": 1}, "colour"),
        ("BeamSearch", [IDS], {}, "BeamSearch"),
    ],
    ids=words_only,
)
def test_what_is_not_implemented(hexrun, op, operands, attributes, words):
    assert words in message(hexrun, 4, op, operands, attributes)


WRONG_NODES = [
    ("MatMulNBits", [X, BYTES, SCALES], BITS | {"N": 4}, "'B' must have 4 rows"),
    ("MatMulNBits", [X, BYTES, SCALES[:2]], BITS, "'scales' must have 3 rows"),
    ("MatMulNBits", [X, BYTES, SCALES, BYTES], BITS, "'zero_points'"),
    ("MatMulNBits", [X, BYTES, SCALES], BITS | {"block_size": 0}, "'block_size'"),
    ("MatMulNBits", [X, BYTES, SCALES], BITS | {"K": 2**62}, "'K'"),
    ("MatMulNBits", [TABLE, BYTES, SCALES], BITS, "K = 16"),
    ("MatMulNBits", [X, BYTES, SCALES, "", np.ones(16, np.int32)], BITS, "index"),
    ("MatMulNBits", [X, BYTES, SCALES, "", "", ROW], BITS, "'bias'"),
    ("MatMulBnb4", [X, BYTES, SCALES], BITS | {"quant_type": 2}, "quant_type"),
    ("GroupQueryAttention", PROMPT, GROUPS | {"num_heads": 0}, "'num_heads'"),
    ("GroupQueryAttention", PROMPT, GROUPS | {"num_heads": 3}, "into 3 heads"),
    ("GroupQueryAttention", [X, X, X], GROUPS, "'total_sequence_length'"),
    ("GroupQueryAttention", [X, X, "", *PROMPT[3:]], GROUPS, "'value'"),
    ("GroupQueryAttention", PROMPT, GROUPS | {"do_rotary": 1}, "'cos_cache'"),
    ("GroupQueryAttention", PROMPT, GROUPS | {"local_window_size": 0}, "'local_window_size'"),
    ("GroupQueryAttention", PROMPT, GROUPS | {"sliding_window_cache": 1}, "'local_window_size'"),
    ("GroupQueryAttention", [X, X, X, PAST, "", ONE, TWO], GROUPS, "together"),
    ("GroupQueryAttention", [X, X, X, IMAGE, IMAGE, ONE, TWO], GROUPS, "only their tokens"),
    ("GroupQueryAttention", [X, X, X, PAST, PAST, ONE * 9, ONE * 10], GROUPS, "position 8"),
    ("GroupQueryAttention", [X, X, X, "", "", ONE, -ONE], GROUPS, "cannot put 2 tokens"),
    ("GroupQueryAttention", [*PROMPT, TABLE[:1], TABLE[:1]], GROUPS | {"do_rotary": 1}, "index"),
    ("Attention", [X, TABLE], HEADS, "multiply"),
    ("Attention", ENCODER, HEADS | {"qkv_hidden_sizes": [16, 16, 8]}, "qkv_hidden_sizes"),
    ("Attention", [*ENCODER, np.int32([1, 1, 1])], HEADS, "one or two entries"),
    ("Attention", [*ENCODER, X], HEADS, "integers"),
    ("Attention", [*ENCODER, "", PAST], HEADS, "'past'"),
    ("MultiHeadAttention", [X], HEADS, "'key'"),
    ("MultiHeadAttention", [X, X, PAST], HEADS, "'value'"),
    ("MultiHeadAttention", [X, X, X, ROW], HEADS, "reshape"),
    ("MultiHeadAttention", [X, X, X, "", "", "", PAST], HEADS, "together"),
    ("RotaryEmbedding", [X, IDS, TABLE, TABLE], {"num_heads": 1}, "each pair"),
    ("RotaryEmbedding", [X, IDS - 1, TABLE, TABLE], {}, "index"),
    ("MRotaryEmbedding", [X, np.stack([IDS] * 3), TABLE, TABLE], {"mrope_section": [4]}, "three"),
    ("SkipLayerNormalization", [X, X, ROW[:3]], {}, "'gamma'"),
    ("SkipLayerNormalization", [X, TABLE, ROW], {}, "broadcast"),
    ("EmbedLayerNormalization", [IDS, IDS, TABLE, TABLE, "", *TABLE[:2]], {}, "segment_embedding"),
    ("EmbedLayerNormalization", [IDS * 4, "", TABLE, TABLE, "", *TABLE[:2]], {}, "index"),
    ("QEmbedLayerNormalization", [IDS, "", BYTES[0], BYTES[0]], {}, "scale"),
    ("BiasGelu", [X, TABLE], {}, "'bias'"),
    ("FusedConv", [IMAGE, IMAGE], {"activation": "Clip"}, "activation_params"),
    ("FusedMatMul", [TABLE, TABLE], {"transBatchA": 1}, "transBatchA"),
    ("DynamicQuantizeLSTM", [X, BYTES, BYTES], {}, "must be given"),
    ("GatherBlockQuantized", [BYTES[:, 0], IDS, TABLE], {"block_size": 16}, "'scales'"),
    ("GatherBlockQuantized", [BYTES[:, 0], X, SCALES], {"block_size": 16}, "indices"),
    ("MoE", EXPERTS, {"k": 4}, "4"),
    ("QMoE", [X, normal(2, 3), BYTES], {}, "fc1_scales"),
]


@pytest.mark.parametrize(("op", "operands", "attributes", "words"), WRONG_NODES, ids=words_only)
def test_what_is_wrong(hexrun, op, operands, attributes, words):
    assert words in message(hexrun, 3, op, operands, attributes)


def test_a_model_that_was_saved_for_one_cpu_says_how_to_save_it(hexrun):
    g = MicrosoftGraph()
    y = g.op("ReorderInput", g.input(IMAGE), domain="com.microsoft.nchwc")
    assert "ORT_ENABLE_EXTENDED" in hexrun.fails(4, *g.save(hexrun, y))
