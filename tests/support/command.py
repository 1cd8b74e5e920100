"""Runs the built `hexrun`, and checks every JSON document that it gives against its schema."""

import ctypes
import json
import os
import resource
import shlex
import subprocess
from pathlib import Path

import jsonschema
import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("HEXRUN_BUILD", ROOT / "build"))
EMULATOR = shlex.split(os.environ.get("HEXRUN_EMULATOR", ""))
SANITIZED = "HEXRUN_SANITIZED" in os.environ
TEST_PLUGINS = BUILD / "tests" / "plugins" / "doubles"
SCHEMAS = {path.name: json.loads(path.read_bytes()) for path in ROOT.glob("schemas/*.json")}


def validate(document, name):
    schema = SCHEMAS[f"{name}.schema.json"]
    resolver = jsonschema.RefResolver("", schema, store=SCHEMAS)
    jsonschema.Draft7Validator(schema, resolver=resolver).validate(document)
    return document


class Hexrun:
    """The command, run in a folder of its own."""

    def __init__(self, folder):
        self.folder = folder
        self.program = BUILD / "apps" / "hexrun" / "hexrun"
        self.environment = {k: v for k, v in os.environ.items() if k != "HEXRUN_PLUGIN_PATH"}
        self.limits = {}  # By `resource`'s numbers.
        self.is_unprivileged = False
        self.timeout = 900

    def __call__(self, *arguments, code=0):
        result = subprocess.run(
            [*EMULATOR, self.program, *map(str, arguments)],
            cwd=self.folder,
            env=self.environment,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=self.timeout,
            preexec_fn=self.set_limits if self.limits or self.is_unprivileged else None,
        )
        assert result.returncode == code, result.stderr
        return result

    def set_limits(self):
        for kind, limit in self.limits.items():
            resource.setrlimit(kind, (limit, limit))
        if self.is_unprivileged:
            drop_capability, dac_override, dac_read_search = 24, 1, 2  # Of prctl(2).
            for capability in [dac_override, dac_read_search]:
                ctypes.CDLL(None).prctl(drop_capability, ctypes.c_ulong(capability), 0, 0, 0)

    def obey_permissions(self):
        """From now on, files' modes bind the command even if the tests run as root."""
        self.is_unprivileged = True
        (closed := self.folder / ".closed").touch(mode=0)
        if subprocess.run(["test", "-r", closed], preexec_fn=self.set_limits).returncode == 0:
            pytest.skip("root cannot give up its right to read every file here")

    def fails(self, code, *arguments):
        """Returns the message."""
        result = self(*arguments, code=code)
        assert result.stdout == ""
        assert result.stderr.startswith("hexrun: ")
        return result.stderr

    def json(self, command, *arguments, code=0):
        return validate(json.loads(self(command, *arguments, "--json", code=code).stdout), command)

    def outputs(self, *arguments):
        """Runs once. Keeps the document as `report`, and the list of outputs as `index`."""
        self.report = self.json("run", *arguments, "--output-dir", "out")
        index = json.loads((self.folder / "out" / "outputs.json").read_bytes())
        self.index = validate(index, "outputs")
        return [np.load(self.folder / "out" / entry["file"]) for entry in self.index]

    def feed(self, arrays):
        """Saves the arrays, and returns the options that give them as inputs."""
        options = []
        for index, (name, array) in enumerate(arrays.items()):
            np.save(self.folder / f"in{index}.npy", array)
            options += ["--input", f"{name}=in{index}.npy"]
        return options


def assert_close(got, wanted, tolerance=1e-5):
    """The tolerance is relative to each value plus the values' typical size."""
    wanted = np.asarray(wanted)
    assert got.shape == wanted.shape
    if got.dtype.kind != "f":
        np.testing.assert_array_equal(got, wanted)
        return
    finite = wanted[np.isfinite(wanted)].astype(np.float64)
    typical = np.sqrt(np.mean(finite**2)) if finite.size else 0
    np.testing.assert_allclose(got, wanted, rtol=tolerance, atol=tolerance * typical)


def normal(*shape, seed=0):
    return np.random.RandomState([seed, *shape]).standard_normal(shape).astype(np.float32)
