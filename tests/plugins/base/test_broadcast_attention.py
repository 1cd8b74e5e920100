"""A model with open shapes may broadcast any operand of its attention against the others.

The rewrites make such an attention one node, which must still do that.
"""

import numpy as np
import pytest

from support import arithmetic
from support.command import assert_close, normal
from support.devices import GPUS, require_device
from support.onnx_graph import Graph
from support.package import package, session_of

PAST, SIZE = 5, 8
DEVICES = ["cpu", "ref"]

# Each operand's batch, heads and tokens.
USUAL = dict.fromkeys(["q", "k", "v", "mask"], (3, 2, 2)) | {"tables": (3, 1, 2)}
ONLY_ONE = dict.fromkeys(USUAL, (1, 1, 1))
SHAPES = {
    "usual": USUAL,
    "one sequence of queries": USUAL | {"q": (1, 2, 2), "tables": (1, 1, 2)},
    "one head of queries": USUAL | {"q": (3, 1, 2)},
    "one cache": USUAL | {"k": (1, 2, 2), "v": (1, 2, 2), "tables": (1, 1, 2)},
    "one sequence of values": USUAL | {"v": (1, 2, 2)},
    "one head of keys": USUAL | {"k": (3, 1, 2)},
    "only masks": ONLY_ONE | {"mask": (4, 2, 3)},
    "only tables": ONLY_ONE | {"tables": (3, 1, 2), "v": (1, 1, 2)},
    "only values": ONLY_ONE | {"v": (3, 2, 1)},
    "no queries": ONLY_ONE | {"q": (0, 1, 1)},
}


def feeds_for(shapes, has_cache=True):
    made = {name: normal(*shapes[name], SIZE, seed=seed) for seed, name in enumerate("qkv")}
    made |= {"cos": normal(*shapes["tables"], SIZE), "sin": normal(*shapes["tables"], SIZE, seed=1)}
    made["mask"] = normal(*shapes["mask"], PAST * has_cache + shapes["v"][2])
    if has_cache:
        batch = max(shapes["k"][0], shapes["tables"][0])
        made["past.k"] = normal(batch, shapes["k"][1], PAST, SIZE)
        made["past.v"] = normal(*shapes["v"][:2], PAST, SIZE, seed=1)
    return made


def attention(has_cache=True, expands_mask=False, cuts_mask=False):
    """Returns the graph and its outputs. Only a head's size and the tables' one head are fixed."""
    g = Graph()
    for name, array in feeds_for(USUAL, has_cache).items():
        g.input(array, name)
        dims = g.inputs[-1].type.tensor_type.shape.dim
        if name != "mask":
            dims[3].dim_value = SIZE
        if name in ("cos", "sin"):
            dims[1].dim_value = 1

    def turned(x):
        low, high = (g.op("Slice", x, [start], [start + SIZE // 2], [3]) for start in (0, 4))
        partners = g.op("Concat", g.op("Neg", high), low, axis=3)
        return g.op("Add", g.op("Mul", x, "cos"), g.op("Mul", partners, "sin"))

    k, v, mask = turned("k"), "v", "mask"
    if has_cache:
        k, v = g.op("Concat", "past.k", k, axis=2), g.op("Concat", "past.v", v, axis=2)
    if expands_mask:
        mask = g.op("Expand", mask, g.input(np.int64([1, 1, 1, 1]), "target", fixed=True))
    if cuts_mask:
        mask = g.op("Slice", mask, [0], g.op("Slice", g.op("Shape", "k"), [2], [3]), [3])
    scores = g.op("MatMul", turned("q"), g.op("Transpose", k, perm=[0, 1, 3, 2]))
    weights = g.op("Softmax", g.op("Add", scores, mask))
    weights = g.op("Where", g.op("IsNaN", weights), np.float32(0), weights)
    return g, g.op("MatMul", weights, v), *([k, v] if has_cache else [])


def attended(feeds):
    def turned(x):
        low, high = np.split(np.float64(x), 2, 3)
        return x * feeds["cos"] + np.concatenate([-high, low], 3) * feeds["sin"]

    k, v = turned(feeds["k"]), feeds["v"]
    if "past.k" in feeds:
        k, v = np.concatenate([feeds["past.k"], k], 2), np.concatenate([feeds["past.v"], v], 2)
    scores = turned(feeds["q"]) @ k.swapaxes(2, 3) + feeds["mask"]
    return [arithmetic.softmax(scores, 3) @ v, *([k, v] if "past.k" in feeds else [])]


@pytest.mark.parametrize("has_cache", [True, False])
@pytest.mark.parametrize("device", [*DEVICES, *GPUS])
def test_any_operand_may_be_broadcast(tmp_path, device, has_cache):
    """One session takes them all, so each plan also meets shapes that it was not made for."""
    if device in GPUS:
        require_device(device)
    session = session_of(tmp_path, *attention(has_cache), device=device)
    ops = [node["op"] for node in session.explain()["nodes"]]
    assert device == "ref" or ops == ["cached_attention"]
    for shapes in [ONLY_ONE, *SHAPES.values(), ONLY_ONE]:
        feeds = feeds_for(shapes, has_cache)
        for got, wanted in zip(session.run(feeds).values(), attended(feeds), strict=True):
            assert_close(got, wanted)


def test_a_mask_that_is_cut_to_the_keys_before_the_tables_broadcast_them(tmp_path):
    session = session_of(tmp_path, *attention(has_cache=False, cuts_mask=True))
    feeds = feeds_for(SHAPES["only tables"], has_cache=False)
    assert_close(session.run(feeds)[0], attended(feeds | {"mask": feeds["mask"][..., :1]})[0])


def test_the_expansion_of_a_mask_may_enlarge_the_result(tmp_path):
    session, feeds = session_of(tmp_path, *attention(expands_mask=True)), feeds_for(ONLY_ONE)
    for target in [(1, 1, 1, 1), (4, 1, 1, 1), (1, 2, 3, 1)]:
        wanted = attended(feeds | {"mask": feeds["mask"] + np.zeros(target)})[0]
        assert_close(session.run(feeds | {"target": np.int64(target)})[0], wanted)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("shape", [(3, 2, 2, PAST + 3), (3, 2, 2, PAST), (2, 2, 2, PAST + 2)])
def test_a_mask_that_cannot_be_broadcast_is_an_error(tmp_path, device, shape):
    session, feeds = session_of(tmp_path, *attention(), device=device), feeds_for(USUAL)
    session.run(feeds)
    with pytest.raises(package.Error, match=r"cannot be broadcast|but there are 7 keys"):
        session.run(feeds | {"mask": normal(*shape)})


@pytest.mark.parametrize("device", GPUS)
def test_a_gpu_refuses_only_the_masks_that_would_share_its_cache(tmp_path, device):
    require_device(device)
    session = session_of(tmp_path, *attention(), device=device, fallback=False)
    feeds = feeds_for(ONLY_ONE)
    for _ in range(2):
        with pytest.raises(package.Error, match="do not broadcast a cache"):
            session.run(feeds | {"mask": normal(4, 1, 1, PAST + 1)})
        assert_close(session.run(feeds)[0], attended(feeds)[0])
