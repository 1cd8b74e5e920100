"""Replays a small corpus, and seeded mutations of it, through each fuzzer's target."""

import json
import math
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from fuzz.seeds import FORMATS, cache_seed, model_seed, npy, request_seed, seeds_of
from support.command import BUILD, EMULATOR, ROOT, normal
from support.deployments import bar_reader
from support.onnx_graph import Graph
from support.paddle_program import Pir, Program

REPLAY = BUILD / "tests" / "fuzz" / "replay"
FINDINGS = Path(__file__).with_name("findings")
CASES = ROOT.parent / "shared" / "cases"
IMAGE, FILTER = normal(1, 2, 5, 5), normal(3, 2, 3, 3)

pytestmark = pytest.mark.skipif(not REPLAY.exists(), reason="the build has no server to fuzz")


def replay(folder, target, seeds, mutations):
    """Returns how many seeds and how many mutations gave a result."""
    for name, seed in seeds.items():
        (folder / f"seed-{name}").write_bytes(seed)
    command = [*EMULATOR, REPLAY, target, str(mutations), *(f"seed-{name}" for name in seeds)]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, f"{folder / 'last-input'}: {result.stderr}"
    print(f"{folder.name}: {result.stdout}", end="")
    return [int(count) for count in re.findall(r"(\d+) of", result.stdout)]


def onnx_model(hexrun):
    g, inner = Graph(), Graph(prefix="inner_")
    pooled = g.op("MaxPool", g.op("Conv", g.input(IMAGE), FILTER), kernel_shape=[2, 2])
    body = inner.body(["i", "c", "x"], "c", inner.op("Softmax", "x"))
    return g.save(hexrun, g.op("Loop", np.int64(2), "", pooled, body=body))


def package(hexrun):
    """It has no blob, which a backend may trust."""
    run = onnx_model(hexrun)
    hexrun("compile", *run[:2], "--device", "ref", "--output", "m.hexrun")
    return ["--model", "m.hexrun", "--device", "ref", *run[2:]]


def paddle_model():
    p = Program()
    window = {"strides": [1, 1], "paddings": [1, 1], "dilations": [1, 1], "groups": 1}
    y = p.op("conv2d", "Output", Input=p.input(IMAGE), Filter=p.weight(FILTER), **window)
    return p, p.op("softmax", X=y, axis=1)


def program_desc(hexrun):
    p, y = paddle_model()
    return p.save(hexrun, y)


def naive_buffer(hexrun):
    p, y = paddle_model()
    (hexrun.folder / "m.nb").write_bytes(p.naive_buffer(y))
    return ["--model", "m.nb", *hexrun.feed(p.feeds)]


def paddle_json(hexrun):
    p = Pir()
    return p.save(hexrun, p.op("1.softmax", p.op("1.add", p.input(IMAGE), IMAGE), axis=1))


def requests():
    x = {"name": "x", "datatype": "FP32", "shape": [1, 2], "data": [1, 2]}
    n = {"name": "n", "datatype": "INT64", "shape": [1], "parameters": {"binary_data_size": 8}}
    head = json.dumps({"inputs": [x, n], "outputs": [{"name": "neg1"}]}).encode()
    return [request_seed("/v2/models/twice/infer", head + bytes(8), len(head))]


COMMANDS = {
    "onnx": onnx_model,
    "program_desc": program_desc,
    "paddle_json": paddle_json,
    "naive_buffer": naive_buffer,
    "package": package,
    "npy": onnx_model,
    "deployment": lambda hexrun: ["--config", bar_reader(hexrun.folder)],
}
OTHERS = {
    "operator": lambda: [bytes([5, number, 0, number, 0, 1, 2, 3]) for number in range(10)],
    "request": requests,
    "cache": lambda: [cache_seed()],
}


@pytest.mark.parametrize("target", [*COMMANDS, *OTHERS])
def test_seeds_and_their_mutations_end_in_a_result_or_an_error(hexrun, target):
    if target in COMMANDS:
        found = seeds_of(hexrun.folder, COMMANDS[target](hexrun))
        seeds = [seed for kind, seed in found if kind == target]
    else:
        seeds = OTHERS[target]()
    taken, mutations_taken = replay(hexrun.folder, target, dict(enumerate(seeds)), 200)
    assert taken > len(seeds) / 2
    assert mutations_taken > 0


@pytest.mark.parametrize("target", sorted(path.name for path in FINDINGS.iterdir()))
def test_what_the_fuzzers_found(tmp_path, target):
    replay(
        tmp_path,
        target,
        {path.name: path.read_bytes() for path in (FINDINGS / target).iterdir()},
        0,
    )


def shared_models():
    """Each published model that has its weights, with the smallest case that runs it."""
    cases = {}
    for path in sorted(CASES.glob("*-models/*/data.npz"), key=lambda path: -path.stat().st_size):
        model = (
            path.parent / json.loads(path.with_name("case.json").read_bytes())["model"]
        ).resolve()
        if model.exists():
            cases[model] = path.parent
    return cases


def shared_seed(model, folder):
    """Weights that have a file each are joined, in the order of their names."""
    files = {
        path: path.read_bytes() for path in (sorted(model.iterdir()) if model.is_dir() else [model])
    }
    program = next(path for path in files if path.suffix in FORMATS or path.name == "__model__")
    weights = b"".join(file for file in files.values() if file.startswith(bytes(16)))
    case = json.loads((folder / "case.json").read_bytes())
    with np.load(folder / "data.npz") as data:
        inputs = [npy(data[f"in{place}"]) for place in range(len(case["inputs"]))]
    lods = {case["inputs"].index(name): levels for name, levels in case.get("lod", {}).items()}
    return model_seed(files[program], weights, inputs, lods)


def share_of(folder):
    """A run on a large picture takes seconds under the sanitizers, so its model gets fewer."""
    with np.load(folder / "data.npz") as data:
        elements = sum(data[name].size for name in data if name.startswith("in"))
    return max(elements, 2**15) ** -0.5


@pytest.mark.skipif(not CASES.exists(), reason="there is no ../shared")
def test_mutations_of_the_shared_models(tmp_path):
    """HEXRUN_MUTATIONS says how many in all."""
    cases = shared_models()
    unit = int(os.environ.get("HEXRUN_MUTATIONS", 100)) / sum(map(share_of, cases.values()))

    def mutate(model, case):
        (folder := tmp_path / case.name).mkdir()
        seeds = {case.name: shared_seed(model, case)}
        return replay(folder, "onnx", seeds, math.ceil(unit * share_of(case)))

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        taken, mutations_taken = np.sum([*pool.map(mutate, cases, cases.values())], axis=0)
    assert taken > len(cases) / 2
    assert mutations_taken > 0
