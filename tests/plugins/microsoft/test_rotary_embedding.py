"""RotaryEmbedding and MRotaryEmbedding, against products of complex numbers."""

import numpy as np
import pytest

from support.command import normal
from support.devices import check
from support.microsoft import MicrosoftGraph, codes, merge_heads, rotated

X, ANGLES = normal(2, 3, 4, 16), normal(12, 8)


@pytest.mark.parametrize("fixed", [False, True])
@pytest.mark.parametrize("interleaved", [0, 1])
def test_positions_layouts_and_widths(hexrun, interleaved, fixed):
    g, ids = MicrosoftGraph(), codes(0, 11, 2, 4)
    by_head, flat = g.input(X, fixed=fixed), g.input(merge_heads(X), fixed=fixed)

    def node(x, positions, angles=ANGLES, **attributes):
        operands = [x, g.input(positions, fixed=fixed), np.cos(angles), np.sin(angles)]
        return g.microsoft("RotaryEmbedding", *operands, interleaved=interleaved, **attributes)

    whole, part = (rotated(X, ANGLES[ids, :pairs], interleaved) for pairs in (8, 3))
    expected = {
        node(by_head, ids): whole,
        node(flat, ids): merge_heads(whole),
        node(flat, np.int64([5])): merge_heads(rotated(X, ANGLES[None, 5:9], interleaved)),
        node(flat, ids, ANGLES[:, :3], num_heads=3, rotary_embedding_dim=6): merge_heads(part),
    }
    check(hexrun, g, expected, tuned=False)


@pytest.mark.parametrize(
    ("layout", "streams"), [(0, [0, 0, 0, 0, 0, 1, 1, 2]), (1, [0, 1, 2, 0, 1, 0, 0, 0])]
)
def test_three_positions_for_each_token(hexrun, layout, streams):
    g, ids = MicrosoftGraph(), codes(0, 11, 3, 2, 4)
    operands = [g.input(merge_heads(X)), g.input(ids), np.cos(ANGLES), np.sin(ANGLES)]
    attributes = {"mrope_section": [5, 2, 1], "mrope_layout": layout, "num_heads": 3, "scale": 0.5}
    angles = ANGLES[ids[streams].transpose(1, 2, 0), np.arange(8)]
    y = g.microsoft("MRotaryEmbedding", *operands, **attributes)
    check(hexrun, g, {y: merge_heads(rotated(X, angles)) / 2}, tuned=False)
