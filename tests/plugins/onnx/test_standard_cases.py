"""ONNX's own node cases, and the proof that they and this folder try every operator."""

import functools
import re
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from onnx import TensorProto
from onnx.backend.test.case import node

from support.command import assert_close

LEFT_OUT = {
    "adagrad|adam|momentum": "Hexrun does not train",
    "_expanded": "It repeats another case, in other operators",
    "bernoulli|training_dropout(?!_zero)": "It expects NumPy's own random numbers",
    "window": "It takes 3.1415 for pi",
    "maxunpool_export_with_output_shape": "It pads the result, but indices count the whole output",
    "resize_downsample_scales_.*_align_corners": "It aligns to a length that is no whole number",
}
# Their values are written with four decimals, so they get the tolerance that ONNX gives them.
ROUNDED = "gridsample_bicubic|roialign"
# What lowerings make, and no file names, with the operator whose tests reach it.
INNER = {
    "determinant": "Det",
    "grouped_product": "GroupedMatMul",
    "item_or_whole": "SequenceMap",
    "items_to_map": "SequenceMap",
    "linear_recurrence": "LinearAttention",
    "scan_output": "Scan",
    "sequence": "SequenceConstruct",
    "sequence_at": "SequenceAt",
    "sequence_concat": "ConcatFromSequence",
    "sequence_insert": "SequenceInsert",
    "sequence_length": "SequenceLength",
    "sequence_split": "SplitToSequence",
    "unpack_integers": "DequantizeLinear",
}


def fits_a_npy_file(value):
    """Sequences and optionals have no tensor type."""
    others = (TensorProto.UNDEFINED, TensorProto.STRING, TensorProto.BFLOAT16)
    return value.type.tensor_type.elem_type not in others


@functools.cache
def cases():
    """ONNX computes them as they are imported, with two names that NumPy has since dropped."""
    with mock.patch.dict(np.__dict__, float=float, object=object), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        every = node.collect_testcases(None)
    return [
        case
        for case in every
        if not re.search("|".join(LEFT_OUT), case.name)
        and all(map(fits_a_npy_file, [*case.model.graph.input, *case.model.graph.output]))
    ]


def run_case(hexrun, case):
    ((inputs, outputs),) = case.data_sets
    (hexrun.folder / "model.onnx").write_bytes(case.model.SerializeToString())
    feeds = dict(zip((value.name for value in case.model.graph.input), inputs, strict=True))
    results = hexrun.outputs("--model", "model.onnx", *hexrun.feed(feeds))
    for got, wanted in zip(results, outputs, strict=True):
        assert got.dtype == wanted.dtype
        assert_close(got, wanted, case.rtol if re.search(ROUNDED, case.name) else 1e-5)


@pytest.mark.parametrize("initials", ["ab", "c", "defg", "hijkl", "mnopq", "r", "s", "tuvwxyz"])
def test_the_standards_cases(hexrun, initials):
    """They take seconds to compute, so pytest's collection does not list them one by one."""
    chosen = [case for case in cases() if case.name.removeprefix("test_")[0] in initials]
    assert chosen
    failures = []
    for case in chosen:
        try:
            run_case(hexrun, case)
        except AssertionError as error:
            failures.append(f"{case.name}: {error}")
    assert not failures, "\n".join(failures)


def test_every_operator_is_tried(hexrun):
    """A test names an operator first in a call of `op`, or in a row. A refusal does not count."""
    tried = {one.op_type for case in cases() for one in case.model.graph.node}
    for path in Path(__file__).parent.glob("test_*.py"):
        if path.name != "test_refused_nodes.py":
            tried.update(re.findall(r'(?:\.op\(|^ +\(?)\s*"([A-Z]\w*)",', path.read_text(), re.M))
    listed = {row["name"] for row in hexrun.json("ops") if row["domain"] == "onnx"}
    assert set(INNER) <= listed
    assert {INNER.get(name, name) for name in listed} - tried == set()
