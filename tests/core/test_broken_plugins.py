"""A plugin that breaks the ABI's rules is reported by its file and the cause."""

import shutil

import pytest

from support.c_code import with_and_without_isolation
from support.command import TEST_PLUGINS, assert_close, normal
from support.onnx_graph import Graph

X = normal(3)
FAULTY = TEST_PLUGINS / "faulty.so"
TOY = ["--plugin", FAULTY, "--device", "toy"]

REFUSED = {
    "short-plugin": "the plugin's hxr_plugin is too short",
    "short-backend": "the plugin's hxr_backend is too short",
    "null-function": "a backend, 'toy', with no run",
    "major": "built for ABI 2.2, and this host takes ABI major 1",
    "two-backends": "the plugin has the backend 'toy' twice",
    "odd-name": "the name of the backend 'toy:x'",
    "no-entry": "does not export 'hexrun_plugin'",
}


def model_of(hexrun, op):
    g = Graph()
    return g.save(hexrun, g.op(op, g.input(X)))


@pytest.mark.parametrize("fault", REFUSED)
def test_a_named_file_that_is_refused_is_an_error(hexrun, fault):
    path = TEST_PLUGINS / f"broken-{fault}.so"
    message = hexrun.fails(2, *model_of(hexrun, "Neg"), "--plugin", path)
    assert f"cannot use the plugin '{path}'" in message
    assert REFUSED[fault] in message


def test_refused_files_in_a_folder_stop_nothing(hexrun, tmp_path):
    folder = tmp_path / "vendor"
    folder.mkdir()
    for path in TEST_PLUGINS.glob("broken-*.so"):
        shutil.copy(path, folder)
    first = shutil.copy(TEST_PLUGINS / "toy.so", folder / "a.so")
    shutil.copy(first, folder / "copy.so")
    (folder / "text.so").write_text("not a library")
    (folder / "cut.so").write_bytes(first.read_bytes()[:5000])
    (folder / "dangling.so").symlink_to("gone")
    reasons = {f"broken-{fault}.so": words for fault, words in REFUSED.items()} | {
        "broken-same-backend.so": f"'{first}' was found first, and has the backend 'toy' too",
        "copy.so": f"'{first}' was found first",
        "text.so": "not a shared library",
        "cut.so": "truncated",
        "dangling.so": "No such file",
    }
    report = hexrun.json("plugins", "--plugin-dir", folder)
    rejected = {row["path"].split("/")[-1]: row["reason"] for row in report["rejected"]}
    assert rejected.keys() == reasons.keys()
    for name, words in reasons.items():
        assert words in rejected[name]

    options = [*model_of(hexrun, "Neg"), "--plugin-dir", folder, "--device", "toy"]
    assert hexrun(*options).stderr.count("skipped the plugin") == len(reasons)
    assert_close(hexrun.outputs(*options, "--no-fallback")[0], -X)


@with_and_without_isolation
@pytest.mark.parametrize(
    ("fault", "op", "words"),
    [
        ("no-output", "NonZero", "output 0, of node 'nonzero0' (NonZero), was never made"),
        ("twice", "Neg", "output 0 was made twice"),
    ],
)
def test_a_fault_in_a_run_fails_it(hexrun, fault, op, words, isolation):
    hexrun.environment["FAULT"] = fault
    message = hexrun.fails(5, *model_of(hexrun, op), *TOY, *isolation)
    assert f"device 'toy:0': {words} (plugin '{FAULTY}')" in message


@with_and_without_isolation
def test_a_false_claim_falls_back_and_does_not_conform(hexrun, isolation):
    hexrun.environment["FAULT"] = "false-claim"
    options = [*model_of(hexrun, "Neg"), *TOY, *isolation]
    words = f"nodes that it accepted: it has no such kernel after all (plugin '{FAULTY}')"
    assert words in hexrun(*options).stderr
    assert_close(hexrun.outputs(*options)[0], -X)
    (case,) = hexrun.json("conform", *TOY, *isolation, "--case", "neg-0", code=1)["cases"]
    assert words in case["detail"]


def test_a_device_must_be_named_after_its_backend(hexrun):
    hexrun.environment["FAULT"] = "renamed"
    message = hexrun.fails(5, *model_of(hexrun, "Neg"), "--plugin", FAULTY, "--device", "npu")
    assert f"'{FAULTY}' calls a device 'toy:0', but it must be 'npu'" in message
