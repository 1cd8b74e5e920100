"""The script that compares the acceptance cases that fail with CI's list of them."""

import subprocess
import sys

import pytest

from support.command import ROOT

REFUSED, WRONG = "exit code 4: unsupported", "output 0 differs"


@pytest.mark.parametrize(
    ("failures", "surprise"),
    [
        ({"listed": REFUSED}, ""),
        ({}, "FAIL listed: the case is listed as refused, but did not fail\n"),
        ({"listed": WRONG}, f"FAIL listed: {WRONG}\n"),
        ({"listed": REFUSED, "other": REFUSED}, f"FAIL other: {REFUSED}\n"),
    ],
)
def test_only_a_listed_refusal_is_expected(tmp_path, failures, surprise):
    (tmp_path / "list").write_text("# A comment\nlisted  Its reason\n")
    lines = [f"FAIL {case}: {why}" for case, why in failures.items()]
    report = "\n".join([*lines, f"7 passed, {len(lines)} failed, 0 skipped"])
    command = [sys.executable, ROOT / "tools/ci/expect.py", tmp_path / "list", "echo", report]
    result = subprocess.run(command, capture_output=True, text=True)
    count = 1 if surprise else 0
    assert (result.returncode, result.stdout) == (count, f"{surprise}7 passed, {count} failed\n")
