"""Packs what a test gives the command into the fuzzers' inputs, whose parts `targets/` describes.

As a pytest plugin, it saves those of every test: `-p fuzz.seeds --seeds FOLDER`.
"""

import hashlib
import io
import itertools
import json
from pathlib import Path

import numpy as np
import pytest

from support.command import Hexrun
from support.compiled import split_package
from support.deployments import Server
from support.paddle_program import field

LARGEST = 24_000
FORMATS = {
    ".onnx": "onnx",
    ".pdmodel": "program_desc",
    ".json": "paddle_json",
    ".nb": "naive_buffer",
}


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def model_seed(model, weights, inputs, lods):
    """`lods` has the levels of offsets of some inputs, by their places."""
    seed = field(1, model) + (field(2, weights) if weights else b"") + field(3, inputs)
    for place, levels in lods.items():
        packed = [number for level in levels for number in (len(level), *level)]
        seed += field(4 + place, npy(np.int64(packed)))
    return seed


def package_seed(contents, inputs):
    manifest, sections = split_package(contents)
    manifest.ClearField("sections")  # The target lists them anew.
    return field(1, manifest.SerializeToString()) + field(2, sections) + field(3, inputs)


def request_seed(path, body, json_length=None):
    body = json.dumps(body).encode() if isinstance(body, dict) else body or b""
    if json_length is None:
        return field(1, path) + (field(2, body) if body else b"")
    return field(1, path) + field(2, body[:json_length]) + field(3, body[json_length:])


def seeds_of(folder, arguments):
    """Yields the target and the seed of each file that the arguments name."""

    def given(option):
        return [str(value) for name, value in itertools.pairwise(arguments) if name == option]

    def read(name):
        return (folder / name).read_bytes() if (folder / name).is_file() else b""

    named = [value.rpartition("=") for value in given("--input")]
    inputs = {name or file: read(file) for name, _, file in named if file.endswith(".npy")}
    yield from (("npy", file) for file in inputs.values())
    for model in map(Path, given("--model")):
        lods = {}
        for name, _, offsets in (lod.partition("=") for lod in given("--lod")):
            if name in inputs and offsets.replace(",", "").isdigit():
                lods.setdefault([*inputs].index(name), []).append(json.loads(f"[{offsets}]"))
        if model.suffix == ".hexrun" and "ref" in given("--device"):
            yield "package", package_seed(read(model), [*inputs.values()])
        if model.suffix in FORMATS:
            weights = read(model.with_suffix(".pdiparams")) if model.suffix != ".nb" else b""
            yield FORMATS[model.suffix], model_seed(read(model), weights, [*inputs.values()], lods)
    for config in map(read, given("--config")):
        others = [
            path.name for path in folder.iterdir() if json.dumps(path.name).encode() in config
        ]
        pairs = [field(1, name) + field(2, read(name)) for name in sorted(others)]
        yield "deployment", field(1, config) + field(2, pairs)


def cache_seed():
    """Its damage is as long as the checksum and the entry, and changes nothing yet."""
    return field(1, "key") + field(2, "entry") + field(3, bytes(32 + 5))


def save(corpus, target, seed):
    (corpus / target).mkdir(parents=True, exist_ok=True)
    if len(seed) <= LARGEST:
        (corpus / target / hashlib.sha1(seed).hexdigest()).write_bytes(seed)


def pytest_addoption(parser):
    parser.addoption("--seeds", type=Path, required=True)


@pytest.fixture(autouse=True)
def keep_seeds(pytestconfig, monkeypatch):
    corpus = pytestconfig.getoption("seeds")
    run, ask = Hexrun.__call__, Server.ask

    def run_and_keep(self, *arguments, **options):
        for target, seed in seeds_of(self.folder, arguments):
            save(corpus, target, seed)
        return run(self, *arguments, **options)

    def ask_and_keep(self, path, body=None, headers=None, **options):
        length = str((headers or {}).get("Inference-Header-Content-Length"))
        if isinstance(body, dict | bytes | None):
            save(
                corpus,
                "request",
                request_seed(path, body, int(length) if length.isdigit() else None),
            )
        return ask(self, path, body, headers, **options)

    save(corpus, "cache", cache_seed())
    monkeypatch.setattr(Hexrun, "__call__", run_and_keep)
    monkeypatch.setattr(Server, "ask", ask_and_keep)
