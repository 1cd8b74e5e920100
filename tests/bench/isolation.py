"""Measures what `--isolate` adds to a call, beside the same call in the host's own process."""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx.parser

import hexrun

RELU = """<ir_version: 8, opset_import: ["" : 14]>
relu (float[n] x) => (float[n] y) { y = Relu(x) }"""


def rounds_of(actions: list[Callable[[], object]], pause: float) -> np.ndarray:
    """A row of microseconds for each round, in which every action has the middle one of 5 calls."""

    def time_one(action: Callable[[], object]) -> float:
        if pause:
            time.sleep(pause)
        start = time.perf_counter()
        action()
        return (time.perf_counter() - start) * 1e6

    rounds = []
    end = time.monotonic() + 5
    while time.monotonic() < end:
        rounds.append([statistics.median(time_one(one) for _ in range(5)) for one in actions])
    return np.array(rounds)


def compare(title: str, model: Path, x: np.ndarray, threads: int) -> None:
    plain, isolated = (hexrun.Session(model, threads=threads, isolate=on) for on in [False, True])
    feed = {plain.inputs[0].name: x}
    tensors = [x, *plain.run(feed).values()]
    targets = [np.ones_like(tensor) for tensor in tensors]

    def copy() -> None:
        for target, tensor in zip(targets, tensors, strict=True):
            target[...] = tensor

    for pause in [0, 0.005]:
        rounds = rounds_of([lambda: plain.run(feed), lambda: isolated.run(feed), copy], pause)
        here, there, copying = np.median(rounds, axis=0)
        rest = np.median(rounds[:, 1] - rounds[:, 0] - rounds[:, 2])
        print(f"{title:<14}{threads:8}{pause * 1e3:9.0f}{here:11.0f}{there:10.0f}", end="")
        print(f"{copying:8.0f}{rest:13.0f}")


def main() -> None:
    parser = argparse.ArgumentParser("./dev bench --isolation", description=__doc__)
    parser.add_argument("model", type=Path, nargs="?", help="of one f32 input, to measure as well")
    model = parser.parse_args().model
    print("Medians in microseconds. The copy is of the input and the outputs, on one core.")
    print("Model          Threads Pause ms In process  Isolated    Copy  Beyond copy")
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        onnx.save(onnx.parser.parse_model(RELU), file.name)
        for threads in [1, 2]:
            for size in [8, 3 * 224 * 224]:
                compare(f"Relu, {size}", Path(file.name), np.ones(size, np.float32), threads)
            if model:
                shape = [extent or 1 for extent in hexrun.Session(model).inputs[0].shape or []]
                compare("The model", model, np.ones(shape, np.float32), threads)


if __name__ == "__main__":
    main()
