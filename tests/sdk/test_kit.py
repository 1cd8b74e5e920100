"""An installation, far from the checkout, builds and tests the templates.

`./dev full kit` names each installation in HEXRUN_PREFIX. Without one, the build is installed and
moved, and only the templates in C are built.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from support.c_code import native_only
from support.command import BUILD, ROOT, SANITIZED, assert_close, normal
from support.onnx_graph import Graph
from support.templates import check_custom_operators

GIVEN = os.environ.get("HEXRUN_PREFIX")
X = normal(3)

pytestmark = [
    native_only,
    pytest.mark.skipif(SANITIZED, reason="it builds without the sanitizers"),
]
in_full = pytest.mark.skipif(not GIVEN, reason="'./dev full kit' builds the templates in C++")
by_each_tool = pytest.mark.parametrize("tool", ["meson", "cmake", "cc"])


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    if GIVEN:
        return Path(GIVEN)
    stage = tmp_path_factory.mktemp("stage")
    install = ["meson", "install", "-C", BUILD, "--no-rebuild", "--quiet", "--destdir", stage]
    subprocess.run(install, check=True)
    return next(stage.rglob("bin")).parent.rename(stage / "moved")


@pytest.fixture
def installed(hexrun, prefix):
    hexrun.program = prefix / "bin" / "hexrun"
    hexrun.environment["PKG_CONFIG_PATH"] = str(next(prefix.rglob("pkgconfig")))
    return hexrun


def build(installed, prefix, template, tool):
    """Returns the plugin or the program, which is named after the template's last source."""
    folder = shutil.copytree(prefix / "share/hexrun/templates" / template, installed.folder / "own")
    sources = sorted([*folder.glob("*.c"), *folder.glob("*.cpp")])
    source = sources[-1]

    def run(*command):
        return subprocess.check_output(command, cwd=folder, env=installed.environment, text=True)

    is_plugin = template != "application"
    result = folder / "out" / (source.stem + (".so" if is_plugin else ""))
    if tool == "meson":
        run("meson", "setup", "out")
        run("meson", "compile", "-C", "out")
    elif tool == "cmake":
        run("cmake", "-B", "out", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
        run("cmake", "--build", "out")
    else:
        package = "hexrun-plugin" if is_plugin else "hexrun"
        flags = shlex.split(run("pkg-config", "--cflags", "--libs", package))
        libraries = run("pkg-config", "--variable=libdir", "hexrun").strip()
        flags += ["-shared", "-fPIC"] if is_plugin else [f"-Wl,-rpath,{libraries}"]
        compiler = ["cc"] if source.suffix == ".c" else ["c++", "-std=c++20"]
        result.parent.mkdir()
        flags += ["-ldnnl", "-lgomp"] if template == "library-backend" else []
        run(*compiler, "-O2", *sources, *flags, "-o", result)
    return result


def negation(hexrun):
    g = Graph()
    return g.save(hexrun, g.op("Neg", g.input(X)))


def test_nothing_leads_back_to_the_checkout(installed, prefix):
    assert_close(installed.outputs(*negation(installed), "--isolate")[0], -X)
    for row in installed.json("plugins")["plugins"]:
        assert Path(row["path"]).is_relative_to(prefix.resolve())
    libraries = subprocess.check_output(["ldd", installed.program.resolve()], text=True)
    assert f"=> {ROOT}/" not in libraries
    for name in ["hexrun.pc", "hexrun-plugin.pc", "HexrunConfig.cmake"]:
        text = next(prefix.rglob(name)).read_text()
        assert not re.search(rf"({re.escape(str(ROOT))}|/usr)(?![\w-])", text)


@by_each_tool
@pytest.mark.parametrize(
    ("template", "device"),
    [
        ("c-backend", "tiny"),
        pytest.param("cpp-backend", "dense", marks=in_full),
        pytest.param("library-backend", "onednn", marks=in_full),
        pytest.param("npu-backend", "npu", marks=in_full),
    ],
)
def test_a_backend(installed, prefix, template, device, tool):
    plugin = build(installed, prefix, template, tool)
    options = ["--plugin", plugin, "--device", device, "--count", 1]
    for waivers in plugin.parents[1].glob("waivers.json"):
        options += ["--waivers", waivers]
    report = installed.json("conform", *options)
    assert report["passed"] > 3


@in_full
@by_each_tool
def test_the_custom_operators(installed, prefix, tool):
    plugin = build(installed, prefix, "custom-op", tool)
    check_custom_operators(installed, plugin, prefix / "share/hexrun/templates")


@by_each_tool
def test_the_application(installed, prefix, tool):
    command = [build(installed, prefix, "application", tool), negation(installed)[1], "1", "-2.5"]
    assert subprocess.check_output(command, cwd=installed.folder).split() == [b"-1", b"2.5"]


def test_a_plugin_that_is_left_out_takes_only_its_device(installed, prefix, tmp_path):
    copy = shutil.copytree(prefix, tmp_path / "a copy", symlinks=True)
    installed.program = copy / "bin" / "hexrun"
    for plugin in copy.rglob("backend-vulkan.so"):
        plugin.unlink()
    listed = installed("devices", "--json")
    assert listed.stderr == ""
    assert not any(row["name"].startswith("vulkan") for row in json.loads(listed.stdout))
    assert "unknown device 'vulkan'" in installed.fails(
        5, *negation(installed), "--device", "vulkan"
    )
    assert_close(installed.outputs(*negation(installed))[0], -X)
