"""The templates compute, and `conform` catches faults that are planted in one."""

import hashlib
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from support.c_code import TINY, native_only, plugin_of
from support.command import BUILD, ROOT, TEST_PLUGINS
from support.templates import check_custom_operators

BUILT = BUILD / "tests" / "sdk"


def test_the_templates_are_still_those_that_were_released():
    """Vendors have copied these. While they are unchanged, building them proves that theirs build.

    To improve a template, first keep its released form among the tests, and build that too.
    """
    for line in (Path(__file__).parent / "released-templates.sha256").read_text().splitlines():
        digest, name = line.split()
        assert hashlib.sha256((TINY.parents[1] / name).read_bytes()).hexdigest() == digest, name


def test_the_backend_in_c_is_short():
    assert len(TINY.read_text().splitlines()) <= 200


@pytest.mark.parametrize(
    ("device", "claims"), [("tiny", ["conv", "relu"]), ("dense", ["matmul", "relu", "sigmoid"])]
)
def test_a_backend_conforms(hexrun, device, claims):
    options = ["--plugin", BUILT / f"{device}.so", "--device", device, "--count", 3]
    report = hexrun.json("conform", *options)
    assert report["claimed"] == claims
    assert {row["op"] for row in report["cases"] if row["result"] == "passed"} >= {*claims}


@native_only
def test_the_examples_of_the_guide_compile():
    guide = (ROOT / "docs/guide/writing-a-plugin.md").read_text()
    examples = re.findall(r"```cpp\n(.*?)```", guide, re.DOTALL)
    assert examples
    command = ["c++", "-std=c++20", "-fsyntax-only", f"-I{ROOT}/sdk/include", "-x", "c++", "-"]
    subprocess.run(command, input="\n".join(examples), text=True, check=True)


def test_custom_operators_run_from_an_onnx_model(hexrun):
    check_custom_operators(hexrun, BUILT / "example.so", TINY.parents[1])
    assert "no plugin has the op set 'com.example'" in hexrun.fails(4, "--model", "example.onnx")


@native_only
@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        ("- pads[1];", "- pads[1] + (pads[1] > 0);", r"^run 1 .* the value is "),
        (
            "i < y->count; ++i",
            "i <= y->count; ++i",
            r"wrote beyond the end of (the )?(output|scratch)",
        ),
        (
            "  instance->program = program;\n",
            """  static const hxr_program* last_program;
            static hxr_instance* last;
            if (last_program == program) { free(instance); *result = last; return HXR_OK; }
            last_program = program, last = instance, instance->program = program;""",
            r"^run 2 ",
        ),
    ],
    ids=["a pad that is off by one", "a write past the end", "a stale plan"],
)
def test_conform_catches_a_planted_fault(hexrun, tmp_path, right, wrong, words):
    source = TINY.read_text()
    assert source.count(right) == 1
    leaking = source.replace("{ free(instance); }", "{ (void)instance; }")
    (tmp_path / "planted.c").write_text(leaking.replace(right, wrong))
    options = [*plugin_of(tmp_path / "planted.c", tmp_path), "--device", "tiny", "--count", 2]
    report = hexrun.json("conform", *options, "--case", "conv-*", "--case", "relu-*", code=1)
    assert any(re.search(words, row["detail"]) for row in report["cases"])


def test_the_report_says_what_is_claimed_what_passed_and_how_fast(hexrun, tmp_path):
    options = ["--plugin", BUILT / "dense.so", "--device", "dense", "--count", 2]
    report = hexrun.json("conform", *options, "--report", "r.md")
    page = (tmp_path / "r.md").read_text()
    assert f"**{report['passed']} passed, {report['declined']} declined, 0 failed.**" in page
    assert "| Plugin | backend-dense 0.1, dense.so, ABI 1.2 |" in page
    assert "| sigmoid | whole | 3 | 0 | 0 |" in page
    assert "| matmul: it multiplies only by a constant matrix |" in page
    speeds = {row["name"]: row["speed"] for row in report["cases"] if "speed" in row}
    speed = speeds["layer_matmul_tokens-0"]
    assert speed["macs"] == 128 * 384 * 1536
    row = next(line for line in page.splitlines() if "matmul\\_tokens" in line).split("|")
    wanted = [speed["ms"], 2e-6 * speed["macs"] / speed["ms"], speed["cpu_ms"]]
    np.testing.assert_allclose(list(map(float, row[4:7])), wanted, atol=0.06)
    assert "speed" not in str(hexrun.json("conform", *options)["cases"])


def test_the_report_keeps_words_as_words_and_folders_to_itself(hexrun, tmp_path):
    hexrun.environment["FAULT"] = "overrun"
    (tmp_path / "a|<b>.so").write_bytes((TEST_PLUGINS / "faulty.so").read_bytes())
    options = ["--plugin", "a|<b>.so", "--device", "toy", "--case", "neg-0", "--report", "r.md"]
    hexrun("conform", *options, code=1)
    page = (tmp_path / "r.md").read_text()
    assert "beyond the end of output 0 (plugin 'a\\|\\<b\\>.so') |" in page
    assert "| Cases | only neg-0 |" in page
    assert "/" not in page


ONEDNN = ["--plugin", BUILT / "onednn.so", "--device", "onednn"]
needs_onednn = pytest.mark.skipif(not ONEDNN[1].exists(), reason="this build has no oneDNN")
MODELS = TINY.parents[1] / "models"


def test_the_backend_on_a_library_is_short():
    assert len((TINY.parents[1] / "library-backend/onednn.cpp").read_text().splitlines()) < 180


@needs_onednn
def test_the_backend_on_a_library_conforms_with_its_waivers(hexrun):
    waivers = TINY.parents[1] / "library-backend/waivers.json"
    report = hexrun.json("conform", *ONEDNN, "--count", 2, "--waivers", waivers)
    assert {row["op"] for row in report["cases"] if row["result"] == "passed"} >= {
        *("conv", "matmul", "max_pool", "average_pool", "reduce_mean", "add", "concat")
    }


@needs_onednn
def test_the_backend_on_a_library_fuses_the_model_of_the_guide(hexrun):
    run = ["--model", MODELS / "small.onnx", *ONEDNN, "--no-fallback"]
    hexrun("verify", *run)
    report = hexrun.json("run", *run, "--profile")
    assert [row["partitions"] for row in report["placement"]] == [1]
    assert [row["kernel"] for row in report["profile"] if row["kernel"] != "copy"] == [
        *("conv", "max_pool", "conv", "reduce_mean", "matmul")
    ]


@pytest.mark.parametrize(
    ("plugin", "device", "ops"),
    [
        (BUILT / "npu.so", "npu", {"int8.conv", "int8.matmul", "int8.add", "int8.reduce_mean"}),
        (TEST_PLUGINS / "halves.so", "halves", {"conv", "matmul", "concat"}),
    ],
)
def test_a_backend_with_narrow_borders_conforms(hexrun, plugin, device, ops):
    report = hexrun.json("conform", "--plugin", plugin, "--device", device, "--count", 2)
    assert {row["op"] for row in report["cases"] if row["result"] == "passed"} >= ops
    assert report["untested"] == []


def test_the_models_of_the_guide_are_those_of_their_script_and_agree(hexrun):
    subprocess.run([sys.executable, MODELS / "make_models.py"], cwd=hexrun.folder, check=True)
    for name in ["small.onnx", "small-int8.onnx"]:
        assert (hexrun.folder / name).read_bytes() == (MODELS / name).read_bytes()
    (wanted,) = hexrun.outputs("--model", "small.onnx")
    on_npu = ["--plugin", BUILT / "npu.so", "--device", "npu", "--no-fallback"]
    np.testing.assert_allclose(
        hexrun.outputs("--model", "small-int8.onnx", *on_npu)[0], wanted, atol=0.08
    )
