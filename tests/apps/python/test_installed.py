"""The installed package and others' clients. `./dev full packaging` names the environment."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support.command import BUILD, ROOT
from support.deployments import LINES, bar_reader, doubler, serving

INSTALLED = Path(os.environ.get("HEXRUN_INSTALLED", "")) / "bin"

pytestmark = pytest.mark.skipif(
    "HEXRUN_INSTALLED" not in os.environ, reason="'./dev full packaging' runs these"
)


@pytest.fixture
def installed(hexrun):
    hexrun.program = INSTALLED / "hexrun"
    return hexrun


def python(folder, *arguments, **environment):
    command = [INSTALLED / "python", *arguments]
    return subprocess.check_output(
        command, cwd=folder, env=os.environ | environment, text=True, timeout=600
    )


def test_the_package_needs_nothing_from_the_checkout(installed, tmp_path):
    config = bar_reader(tmp_path)
    script = f"""import hexrun
print(*hexrun.Deployment("{config}").run("page.png")["lines"], sep="\\n")
assert "{ROOT}/" not in open("/proc/self/maps").read()"""
    assert python(tmp_path, "-c", script).splitlines() == LINES
    assert installed("--config", config, "--input", "page.png").stdout.splitlines() == LINES
    isolated = installed("--config", config, "--input", "page.png", "--isolate")
    assert (isolated.stdout.splitlines(), isolated.stderr) == (LINES, "")
    with serving(installed, "--config", config) as server:
        assert server.ask("/answer", (tmp_path / "page.png").read_bytes())["lines"] == LINES


def test_tritonclient(installed, tmp_path):
    with (
        serving(installed, "--model", doubler(tmp_path)) as tensors,
        serving(installed, "--config", bar_reader(tmp_path)) as pictures,
    ):
        client = ROOT / "tests" / "support" / "triton_client.py"
        assert python(tmp_path, client, tensors.address, pictures.address).splitlines() == LINES


def test_ray_runs_a_folder(tmp_path):
    config = bar_reader(tmp_path)
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "bad.png").write_text("no picture")
    for number in range(5):
        shutil.copy(tmp_path / "page.png", tmp_path / "in" / f"{number}.png")
    example = ROOT / "docs/examples" / "ray_folder.py"
    python(
        tmp_path,
        example,
        config,
        "in",
        "out.jsonl",
        RAY_ADDRESS="local",
        RAY_USAGE_STATS_ENABLED="0",
    )
    answers = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    lines = {Path(answer["input"]).stem: answer.get("lines") for answer in answers}
    assert lines == {"bad": None} | dict.fromkeys("01234", LINES)


def test_a_plugin_that_is_a_wheel_is_found(installed, tmp_path):
    stage, site = tmp_path / "stage", tmp_path / "site"
    install = ["meson", "install", "-C", BUILD, "--no-rebuild", "--quiet", "--destdir", stage]
    subprocess.run(install, check=True)
    source = next(stage.rglob("npu-backend"))
    sdk = {"PKG_CONFIG_PATH": str(next(stage.rglob("pkgconfig")))}
    python(tmp_path, "-m", "pip", "wheel", "-q", "-w", "dist", source, **sdk)
    python(tmp_path, "-m", "pip", "install", "-q", "--target", site, *tmp_path.glob("dist/*.whl"))
    model = source.parent / "models" / "small-int8.onnx"
    script = f"import hexrun; hexrun.compile({str(model)!r}, 'm.hexrun', 'npu', fallback=False)"
    python(tmp_path, "-c", script, PYTHONPATH=str(site))
    installed.environment["PYTHONPATH"] = str(site)
    assert "npu:model" in installed("--model", "m.hexrun", "--no-fallback").stdout
