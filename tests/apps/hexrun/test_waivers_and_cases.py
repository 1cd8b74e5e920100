"""What a vendor adds to `hexrun conform`: waivers, and cases for operators of their own."""

import json
import subprocess
import sys

import numpy as np
import pytest

from support.c_code import TEMPLATES, TINY, native_only, plugin_of
from support.command import BUILD, TEST_PLUGINS, normal

RELU = "x[i] < 0 ? 0 : x[i]"
WAIVER = {"cases": "relu-*", "without": ["nan"], "reason": "NaN <becomes> 0"}


def with_waivers(hexrun, waivers):
    (hexrun.folder / "w.json").write_text(json.dumps(waivers))
    return ["--waivers", "w.json"]


def tiny_with(hexrun, relu):
    assert TINY.read_text().count(RELU) == 1
    (hexrun.folder / "changed.c").write_text(TINY.read_text().replace(RELU, relu))
    plugin = plugin_of(hexrun.folder / "changed.c", hexrun.folder)
    return [*plugin, "--device", "tiny", "--case", "relu-*", "--count", 8]


@native_only
def test_a_waiver_is_printed_and_its_cases_do_not_fail(hexrun):
    options = tiny_with(hexrun, "x[i] > 0 ? x[i] : 0")
    failed = hexrun.json("conform", *options, code=1)["failed"]
    options += with_waivers(hexrun, [{"cases": "conv-*", "reason": "idle"}, WAIVER])
    report = hexrun.json("conform", *options, "--report", "r.md", "--junit", "j.xml")
    assert [row["waived"] for row in report["waivers"]] == [0, failed]
    assert (
        f"| NaN \\<becomes\\> 0 | relu-\\* | nan | {failed} |"
        in (hexrun.folder / "r.md").read_text()
    )
    assert (hexrun.folder / "j.xml").read_text().count('"waived: NaN') == failed
    assert "NaN <becomes> 0" in hexrun("conform", *options).stdout
    options[options.index("relu-*")] = next(
        row["name"] for row in report["cases"] if row["result"] == "waived"
    )
    assert "0 passed, 0 declined, 1 waived" in hexrun("conform", *options).stdout


@native_only
def test_a_waiver_for_nan_hides_no_other_fault(hexrun):
    options = tiny_with(hexrun, "x[i] > 0.5f ? x[i] : 0")
    assert hexrun.json("conform", *options, *with_waivers(hexrun, [WAIVER]), code=1)["failed"] > 3


def test_a_crash_is_never_waived(hexrun):
    hexrun.environment["FAULT"] = "crash"
    options = [
        "--plugin",
        TEST_PLUGINS / "faulty.so",
        "--device",
        "toy",
        "--case",
        "neg-*",
        "--count",
        4,
    ]
    options += with_waivers(hexrun, [{"cases": "*", "reason": "anything"}])
    assert hexrun.json("conform", *options, code=1)["failed"] > 0


@pytest.mark.parametrize(
    ("waivers", "words"),
    [
        (WAIVER, "must hold a list"),
        ([WAIVER, 7], "waiver 2: it must be an object"),
        ([{"cases": "*"}], "it needs 'reason'"),
        ([WAIVER | {"case": "*"}], "did you mean 'cases'"),
        ([WAIVER | {"without": "nan"}], "must be a list"),
        ([WAIVER | {"without": ["zero"]}], "The choices: nan, infinity, empty"),
    ],
)
def test_a_wrong_waiver_is_named(hexrun, waivers, words):
    assert words in hexrun.fails(2, "conform", *with_waivers(hexrun, waivers))


def test_a_case_of_a_vendor_is_judged_by_its_own_outputs(hexrun):
    folder = hexrun.folder / "cases" / "snake"
    for number, length in enumerate([50, 3]):
        (data := folder / f"test_data_set_{number}").mkdir(parents=True)
        np.save(data / "input_0.npy", x := normal(length))
        np.save(data / "output_0.npy", np.maximum.accumulate(x + np.sin(2 * x) ** 2 / 2))
    subprocess.run([sys.executable, TEMPLATES / "custom-op/make_model.py"], cwd=folder, check=True)
    options = ["--plugin", BUILD / "tests/sdk/example.so", "--device", "ref", "--case"]
    assert "com.example.RunningMax" in hexrun.json("conform", *options, "neg-0")["untested"]
    options += ["snake-0", "--cases-from", "cases"]
    report = hexrun.json("conform", *options)
    assert report["passed"] == 1
    assert "com.example.RunningMax" not in report["untested"]
    np.save(data / "output_0.npy", x)
    assert "run 2 on f32[3]" in hexrun.json("conform", *options, code=1)["cases"][0]["detail"]
    (data / "output_0.npy").unlink()
    assert "has neither" in hexrun.json("conform", *options, code=1)["cases"][0]["detail"]
    assert "has no case" in hexrun.fails(2, "conform", "--cases-from", folder)
