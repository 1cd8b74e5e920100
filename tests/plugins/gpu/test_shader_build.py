"""The script that compiles the shaders, and embeds them in a plugin."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[3]
GPU = ROOT / "plugins/backends/gpu"
ACTIVATIONS = ROOT / "sdk/include/hexrun/base/activations.hpp"


def test_an_activation_with_no_formula_fails_the_build(tmp_path):
    header = tmp_path / "activations.hpp"
    header.write_text(ACTIVATIONS.read_text().replace("  kRelu,", "  kRelu,\n  kBrandNew,", 1))
    command = [sys.executable, GPU / "shaders/embed_shaders.py", tmp_path / "shaders.cpp", header]
    command += ["hexrun::opencl", GPU / "opencl/dialect.cl", "true"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == 1
    assert "activations.glsl needs one case for each ActivationKind" in result.stderr
    assert result.stderr.endswith("differs in: kBrandNew\n")
    assert not (tmp_path / "shaders.cpp").exists()
