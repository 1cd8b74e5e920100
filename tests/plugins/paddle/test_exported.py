"""Everyday calls of Paddle 3, as it exports them, against its own answers."""

import sys
import tarfile

import numpy as np
import pytest
from exported import ARCHIVE, CALLS

from support.command import BUILD, assert_close

sys.path.insert(0, str(BUILD / "apps" / "python"))
package = pytest.importorskip("hexrun", reason="the build has no Python package")


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(folder)
    return folder


@pytest.mark.parametrize("device", ["cpu", "ref"])
@pytest.mark.parametrize("call", CALLS, ids=lambda call: call.line[:60])
def test_it_answers_as_paddle_does(exports, call, device):
    programs = sorted((exports / call.key).glob("*.json"))
    assert programs, "the call is new; run './dev record'"
    for program in programs:
        results = package.Session(program, device=device, threads=1).run(call.operands)
        with np.load(program.with_suffix(".npz")) as answers:
            for got, wanted in zip(results.values(), answers.values(), strict=True):
                assert got.dtype == wanted.dtype
                assert_close(got, wanted)
