"""Gives the tests the command, and collects each GoogleTest case as a test of its own.

The GoogleTest cases belong to tests/meson.build, so a run of one folder leaves them out. That is
how `meson test`, which starts those programs itself, runs no case twice.
"""

import json
import subprocess
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support.command import BUILD, EMULATOR, Hexrun  # noqa: E402


@pytest.fixture
def hexrun(tmp_path):
    return Hexrun(tmp_path)


class GoogleTestFailure(Exception):
    pass


class GoogleTest(pytest.Item):
    """One test, in a process of its own."""

    def __init__(self, *, program, **arguments):
        super().__init__(**arguments)
        self.program = program

    def runtest(self):
        command = [*EMULATOR, self.program, f"--gtest_filter={self.name}"]
        result = subprocess.run(command, capture_output=True, text=True, timeout=600)
        if result.returncode != 0:
            raise GoogleTestFailure(result.stdout + result.stderr)
        if "[  SKIPPED ]" in result.stdout:
            pytest.skip(result.stdout.split("Skipped\n")[1].splitlines()[0])

    def repr_failure(self, excinfo):
        return str(excinfo.value)

    def reportinfo(self):
        return self.path, 0, self.name


class GoogleTestPrograms(pytest.File):
    def collect(self):
        programs = sorted((BUILD / "tests").glob("*_test"))
        assert programs, "there are no test programs; run './dev test'"
        for program in programs:
            with tempfile.NamedTemporaryFile(suffix=".json") as listing:
                command = [program, "--gtest_list_tests", f"--gtest_output=json:{listing.name}"]
                subprocess.run([*EMULATOR, *command], capture_output=True, check=True)
                suites = json.load(listing)["testsuites"]
            for suite in suites:
                for test in suite["testsuite"]:
                    name = f"{suite['name']}.{test['name']}"
                    yield GoogleTest.from_parent(self, name=name, program=program)


def pytest_collect_file(file_path, parent):
    if file_path == Path(__file__).with_name("meson.build"):
        return GoogleTestPrograms.from_parent(parent, path=file_path)
    return None
