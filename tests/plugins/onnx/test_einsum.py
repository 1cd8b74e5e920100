"""Einsum, against NumPy's."""

import numpy as np
import pytest

from support.command import normal
from support.devices import check
from support.onnx_graph import Graph

EQUATIONS = {
    "ij,jk->ki": [(2, 3), (3, 4)],
    "kj, ji": [(2, 3), (3, 4)],
    "bA": [(2, 3)],
    "ii": [(3, 3)],
    "iii->i": [(3, 3, 3)],
    "iji,jkk->ki": [(2, 3, 2), (3, 4, 4)],
    "ij->": [(2, 3)],
    "i,j": [(2,), (3,)],
    ",i->i": [(), (3,)],
    "ab,cd->ca": [(2, 3), (4, 5)],
    "...ij,...jk": [(2, 1, 3, 4), (5, 4, 2)],
    "i...j,j->...i": [(2, 3, 4, 5), (5,)],
    "...ii->...i": [(2, 3, 3)],
    "bi,bi->b": [(1, 3), (4, 3)],
    "ij,jk,kl": [(2, 3), (3, 4), (4, 5)],
    "bi,oij,bj->bo": [(2, 3), (5, 3, 4), (2, 4)],
    "i,i,i": [(4,), (4,), (4,)],
    "bhqd,bhkd->bhqk": [(2, 3, 4, 5), (2, 3, 6, 5)],
    "ij,jk": [(2, 0), (0, 3)],
}


@pytest.mark.parametrize("fixed", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_equations(hexrun, fixed, dtype):
    g = Graph()
    expected = {}
    for equation, shapes in EQUATIONS.items():
        factors = [np.asarray(4 * normal(*shape, seed=i), dtype) for i, shape in enumerate(shapes)]
        y = g.op("Einsum", *(g.input(x, fixed=fixed) for x in factors), equation=equation)
        expected[y] = np.einsum(equation, *(x.astype(np.float64) for x in factors))
    check(hexrun, g, expected, tuned=False)


def test_a_summed_label_is_broadcast_where_the_model_states_an_extent_of_one(hexrun):
    g, a, b = Graph(), normal(2, 1), normal(2, 3)
    y = g.op("Einsum", g.input(a, fixed=True), g.input(b), equation="ij,ij->i")
    check(hexrun, g, {y: (a * b).sum(1)}, tuned=False)
