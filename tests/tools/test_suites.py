"""`meson test` must run every test once, and build what they need first."""

import json
from collections import Counter
from pathlib import Path

from support.command import BUILD, ROOT


def introspect(name):
    return json.loads((BUILD / "meson-info" / f"intro-{name}.json").read_bytes())


def files_under(folder):
    return set((ROOT / folder).rglob("test_*.py"))


def test_each_python_file_is_in_one_suite():
    runs = Counter()
    for test in introspect("tests"):
        if "hexrun:pytest" in test["suite"]:
            (folder,) = (word for word in test["cmd"] if word.startswith("tests/"))
            ignored = [word.split("=")[1] for word in test["cmd"] if word.startswith("--ignore=")]
            runs.update(files_under(folder).difference(*map(files_under, ignored)))
    wrong = {path: runs[path] for path in files_under("tests") if runs[path] != 1}
    assert not wrong, "list each folder of tests in `test_folders`, in tests/meson.build"


def test_each_googletest_file_is_in_a_folder_that_meson_reads():
    read = {Path(file).resolve() for file in introspect("buildsystem_files")}
    listed = "\n".join(file.read_text() for file in read if file.name == "meson.build")
    unlisted = [path for path in (ROOT / "tests").rglob("*_test.cpp") if path.name not in listed]
    assert not unlisted, "add each file to a program in its folder's meson.build"


def test_the_suites_build_everything_that_a_user_runs():
    rules = (BUILD / "build.ninja").read_text().splitlines()
    (stamp,) = (rule for rule in rules if rule.startswith("build tests/fixtures.stamp:"))
    products = {
        str(Path(file).relative_to(BUILD.resolve()))
        for target in introspect("targets")
        if target["build_by_default"] and not target["subproject"]
        if target["type"] not in {"static library", "shared library"}
        for file in target["filename"]
    }
    assert products <= set(stamp.split()), "add each of these targets to `products`"
