"""The scripts that keep the manual's table and CI's list of failures true."""

import subprocess
import sys

import pytest

from support.command import ROOT

REFUSED, WRONG = "exit code 4: unsupported", "output 0 differs"


def tool(name, *arguments, given=None):
    command = [sys.executable, ROOT / "tools" / name, *arguments]
    return subprocess.run(command, input=given, capture_output=True, encoding="utf-8")


def test_the_table_of_operators_is_current(hexrun):
    devices = {device for row in hexrun.json("ops") for device in row["backends"]}
    if devices != {"fpga", "opencl", "ref", "vulkan", "x86", "xpu"}:
        pytest.skip("the table is of a whole build for x86-64")
    page = tool("manual/operator_table.py", given=hexrun("ops", "--json").stdout).stdout
    assert page == (ROOT / "docs/reference/operator-table.md").read_text("utf-8"), (
        "run './dev tables'"
    )


@pytest.mark.parametrize(
    ("failures", "surprise"),
    [
        ({"listed": REFUSED}, ""),
        ({}, "FAIL listed: it is listed, but did not fail\n"),
        ({"listed": WRONG}, f"FAIL listed: {WRONG}\n"),
        ({"listed": REFUSED, "other": REFUSED}, f"FAIL other: {REFUSED}\n"),
    ],
)
def test_only_a_listed_refusal_is_expected(tmp_path, failures, surprise):
    (tmp_path / "list").write_text("# A comment\nlisted  Its reason\n")
    lines = [f"FAIL {case}: {why}" for case, why in failures.items()]
    report = "\n".join([*lines, f"7 passed, {len(lines)} failed, 0 skipped"])
    result = tool("ci/expect.py", tmp_path / "list", "echo", report)
    count = 1 if surprise else 0
    assert (result.returncode, result.stdout) == (count, f"{surprise}7 passed, {count} failed\n")
