"""The manual's table of operators must say what a whole build for x86-64 says."""

import re
import subprocess
import sys

import pytest

from support.command import BUILD, ROOT

PAGE = (ROOT / "docs/reference/operator-table.md").read_text("utf-8")
COLUMNS = set(re.search(r"^\| Operator \| Kind \| (.+) \|$", PAGE, re.MULTILINE)[1].split(" | "))
STALE = "the table of operators is stale; run './dev tables'"


def test_every_backend_has_a_column(hexrun):
    """This holds in a partial build too. The page says that `arm` takes what `x86` does."""
    backends = {backend for row in hexrun.json("ops") for backend in row["backends"]}
    assert backends - {"arm"} <= COLUMNS, STALE


def test_every_column_is_a_backend():
    folders = {path.name for path in (ROOT / "plugins/backends").rglob("*") if path.is_dir()}
    assert folders >= COLUMNS, STALE


def test_the_table_is_current(hexrun):
    plugins = [*(f"backend-{backend}" for backend in COLUMNS), "opset-vision.extra"]
    if missing := [name for name in plugins if not (BUILD / "plugins" / f"{name}.so").exists()]:
        pytest.skip(f"the table is of a whole build, and this one has no {', '.join(missing)}")
    page = subprocess.check_output(
        [sys.executable, "-X", "utf8", ROOT / "tools/manual/operator_table.py"],
        input=hexrun("ops", "--json").stdout,
        encoding="utf-8",
    )
    assert page == PAGE, STALE
