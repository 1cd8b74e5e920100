"""Operators with uncommon attributes and slots, against Paddle's own answers."""

import re

import numpy as np
import pytest
from recorded import ANSWERS, CASES

from support.command import ROOT, assert_close
from support.paddle_program import Program


@pytest.fixture(scope="module")
def answers():
    with np.load(ANSWERS) as stored:
        return dict(stored)


def build(case):
    p = Program()
    inputs = {
        slot: [
            p.weight(x.array) if slot in ("Filter", "Weight") else p.input(x.array, x.lod)
            for x in items
        ]
        for slot, items in case.inputs.items()
    }
    names, outputs = [p.variable() for _ in case.outputs], {}
    for slot, name in zip(case.outputs, names, strict=True):
        outputs.setdefault(slot, []).append(name)
    attributes = {k: int(v) if isinstance(v, bool) else v for k, v in case.attributes.items()}
    p.block.append((case.kind, inputs, outputs, attributes))
    return p, names


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_it_answers_as_paddle_does(hexrun, answers, case):
    assert f"{case.name}.0" in answers, "the case is new; run './dev record'"
    program, names = build(case)
    for index, got in enumerate(hexrun.outputs(*program.save(hexrun, *names))):
        key = f"{case.name}.{index}"
        assert got.dtype == answers[key].dtype
        assert_close(got, answers[key])
        levels = [answers[k].tolist() for k in (f"{key}.lod0", f"{key}.lod1") if k in answers]
        assert hexrun.index[index]["lod"][: len(levels)] == levels


def test_every_operator_is_tried(hexrun):
    """A helper is an operator that only a lowering makes, so it is tried by way of that."""
    helpers = {"adaptive_pool", "ancestors", "batch_size", "box_images", "context_rows"}
    helpers |= {"lod_spans", "lstm_cells", "none_empty", "transposed_pads"}
    sources = [*(ROOT / "tests/plugins").glob("*/test_*.py")]
    tried = {case.kind for case in CASES} | helpers
    tried |= {name for path in sources for name in re.findall(r'"(\w+)"', path.read_text())}
    assert {row["name"] for row in hexrun.json("ops") if row["domain"] == "paddle"} - tried == set()
