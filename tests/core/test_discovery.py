"""Plugins are found, missed and rejected at run time, with no rebuild."""

import shutil
import subprocess

import pytest

from support.command import BUILD, EMULATOR, TEST_PLUGINS, assert_close, normal
from support.devices import cpu
from support.onnx_graph import Graph

X = normal(3)


@pytest.fixture
def negation(hexrun):
    g = Graph()
    return g.save(hexrun, g.op("Neg", g.input(X)))


@pytest.fixture
def plugins(hexrun, tmp_path):
    """Makes `hexrun` a copy of the build, and gives that copy's folder of plugins."""
    copy = tmp_path / "copy"
    for folder in ["apps/hexrun", "core/hexrun-plugins"]:
        (copy / folder).mkdir(parents=True)
    hexrun.program = shutil.copy(hexrun.program, copy / "apps/hexrun")
    shutil.copy(BUILD / "core/libhexrun.so.1", copy / "core")
    for plugin in (BUILD / "plugins").glob("*.so"):
        shutil.copy(plugin, copy / "core/hexrun-plugins")
    return copy / "core/hexrun-plugins"


def test_deleting_a_backend_removes_its_device(hexrun, plugins, negation):
    (tuned,) = [device["name"] for device in hexrun.json("devices") if device["alias"] == "cpu"]
    (plugins / f"backend-{tuned}.so").unlink()
    assert tuned not in [device["name"] for device in hexrun.json("devices")]
    assert "unknown device 'cpu'" in hexrun.fails(5, *negation)
    assert_close(hexrun.outputs(*negation, "--device", "ref")[0], -X)


def test_arm_runs_or_says_how_to_try_it(hexrun, negation):
    if cpu()["name"] == "arm":
        assert_close(hexrun.outputs(*negation, "--device", "arm", "--no-fallback")[0], -X)
    else:
        message = hexrun.fails(5, *negation, "--device", "arm")
        assert "runs on aarch64" in message
        assert "./dev arm" in message


@pytest.mark.parametrize(
    ("plugin", "code", "words"),
    [
        ("format-onnx", 3, "not a model in any of the installed formats"),
        ("opset-onnx", 4, "no plugin has the op set 'onnx'"),
        ("opset-base", 4, "no plugin has the op set 'base'"),
    ],
)
def test_deleting_a_format_or_an_op_set(hexrun, plugins, negation, plugin, code, words):
    hexrun(*negation)
    (plugins / f"{plugin}.so").unlink()
    assert words in hexrun.fails(code, *negation)


@pytest.mark.parametrize("way", ["--plugin-dir", "--plugin", "environment"])
def test_a_plugin_in_c_is_found_elsewhere_and_used(hexrun, tmp_path, negation, way):
    (tmp_path / "vendor").mkdir()
    shutil.copy(TEST_PLUGINS / "toy.so", tmp_path / "vendor")
    assert "unknown device 'toy'" in hexrun.fails(5, *negation, "--device", "toy")
    options = {"--plugin-dir": [way, "vendor"], "--plugin": [way, "vendor/toy.so"]}.get(way, [])
    if not options:
        hexrun.environment["HEXRUN_PLUGIN_PATH"] = str(tmp_path / "vendor")
    assert_close(hexrun.outputs(*negation, *options, "--device", "toy", "--profile")[0], -X)
    assert [row["device"] for row in hexrun.report["placement"]] == ["toy:0"]
    assert [row["kernel"] for row in hexrun.report["profile"]] == ["partition"]


def test_the_working_directory_is_never_searched(hexrun, tmp_path):
    shutil.copy(TEST_PLUGINS / "toy.so", tmp_path)
    hexrun.environment["HEXRUN_PLUGIN_PATH"] = "::"
    assert "toy" not in [plugin["name"] for plugin in hexrun.json("plugins")["plugins"]]


def test_an_emulator_is_announced(hexrun, negation):
    emulator = ["--plugin", TEST_PLUGINS / "toy-accelerator.so", "--device", "toy"]
    assert "runs on the emulator 'toy:0'" in hexrun(*negation, *emulator).stderr


def test_isolation_needs_its_plugin_and_its_worker(hexrun, plugins, negation):
    if not EMULATOR:
        assert f"cannot start '{plugins}/hexrun-worker'" in hexrun.fails(5, *negation, "--isolate")
    (plugins / "proxy-process.so").unlink()
    assert "no plugin has a proxy" in hexrun.fails(5, *negation, "--isolate")


def test_a_backend_claims_no_namesake_in_another_domain(hexrun):
    ops = hexrun.json("ops", "--plugin", BUILD / "plugins" / "opset-vision.extra.so")
    takers = {row["domain"]: row["backends"] for row in ops if row["name"] == "resize"}
    assert cpu()["name"] in takers["base"]
    # The CPU runs the op set's own kernel, which is tuned.
    assert set(takers["vision"]) == {"ref", cpu()["name"]}


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        (["--device", "reff"], 5, "unknown device 'reff'; did you mean 'ref'?"),
        (["--device", "ref:7"], 5, "no device 'ref:7'"),
        (["--device-option", "ref.speed=9"], 2, "unknown option 'speed'"),
        (["--device-option", "speed"], 2, "BACKEND.KEY=VALUE"),
        (["--device-option", "cpu.isa=mmx"], 2, "'mmx' is none of"),
        (["--plugin-dir", "nowhere"], 2, "'nowhere' does not exist"),
    ],
)
def test_a_wrong_device_or_folder(hexrun, negation, options, code, words):
    assert words in hexrun.fails(code, *negation, *options)


def test_each_plugin_exports_one_symbol_and_needs_nothing_of_the_core():
    for plugin in (BUILD / "plugins").glob("*.so"):
        exports = subprocess.check_output(["nm", "-D", "--defined-only", "-j", plugin], text=True)
        assert exports.split() == ["hexrun_plugin"]
        assert "libhexrun" not in subprocess.check_output(["readelf", "-d", plugin], text=True)
