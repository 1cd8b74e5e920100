"""Operators with uncommon attributes and slots, against Paddle's own answers."""

import lzma
import re

import numpy as np
import pytest
from exported import ARCHIVE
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


def exported_operators():
    """Those in the programs that Paddle 3 exported, by their legacy names."""
    table = (ROOT / "plugins/formats/paddle/pir_spellings.cpp").read_text()
    legacy = dict(re.findall(r'{"(\w+)", "(\w+)"', table))
    names = re.findall(rb'"#":"1\.(\w+?)_?"', lzma.decompress(ARCHIVE.read_bytes()))
    return {legacy.get(name, name) for name in map(bytes.decode, names)}


def test_every_operator_is_tried(hexrun):
    """A helper is an operator that only a lowering makes, so it is tried by way of that."""
    helpers = {"adaptive_pool", "ancestors", "batch_size", "box_images", "context_rows"}
    helpers |= {"lod_spans", "lstm_cells", "none_empty", "transposed_pads", "box_maxima"}
    helpers |= {"cholesky_factor", "determinants", "linear_solution", "log_determinants"}
    helpers |= {"insertion_points", "running_best", "special_function"}
    sources = [*(ROOT / "tests/plugins").glob("*/test_*.py")]
    tried = {case.kind for case in CASES} | helpers | exported_operators()
    tried |= {name for path in sources for name in re.findall(r'"(\w+)"', path.read_text())}
    assert {row["name"] for row in hexrun.json("ops") if row["domain"] == "paddle"} - tried == set()
