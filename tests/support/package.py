"""The Python package, as the build folder holds it. A test that imports this skips without it."""

import subprocess
import sys

import pytest

from support.command import BUILD

FOLDER = str(BUILD / "apps" / "python")
sys.path.insert(0, FOLDER)
package = pytest.importorskip("hexrun", reason="the build has no Python package")

PRELUDE = f"""
import os, re, signal, sys, threading, time
sys.path.insert(0, {FOLDER!r})
import hexrun, numpy as np

def megabytes(key):
    return int(re.search(key + r":\\s+(\\d+)", open("/proc/self/status").read())[1]) >> 10
"""


def session_of(folder, graph, *outputs, **options):
    path = folder / "model.onnx"
    path.write_bytes(graph.proto(*outputs).SerializeToString())
    return package.Session(path, **options)


def run_script(folder, script):
    """In an interpreter of its own, which must exit with 0."""
    command = [sys.executable, "-B", "-c", PRELUDE + script]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    return result
