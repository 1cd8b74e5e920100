"""Measures the time from a process's start to its first answer, from a package and its model."""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

ROUNDS = 15


def run(*command: object) -> bytes:
    return subprocess.run([*map(str, command)], check=True, stdout=subprocess.PIPE).stdout


def milliseconds_of(*command: object) -> float:
    start = time.perf_counter()
    run(*command)
    return (time.perf_counter() - start) * 1e3


def measure(hexrun: Path, model: Path, package: Path, options: list[str]) -> list[float]:
    """Returns the medians from the model, from the package, and of a warm run."""
    run(hexrun, "compile", "--model", model, "--output", package, *options)
    rounds = []
    for _ in range(ROUNDS):
        cold = [milliseconds_of(hexrun, "--model", path, *options) for path in [model, package]]
        warm = json.loads(run(hexrun, "bench", "--json", "--runs", 5, "--model", model, *options))
        rounds.append([*cold, warm["latency_ms"]["median"]])
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser("./dev bench --packages", description=__doc__)
    parser.add_argument("--hexrun", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("model", type=Path)
    parser.add_argument("shapes", nargs="+", metavar="NAME=1x3x224x224", help="one for each input")
    arguments = parser.parse_args()
    shapes = [f"--shape={shape}" for shape in arguments.shapes]
    print("Medians in milliseconds. The first two include the process's start and its exit.")
    print("Threads  From the model  From the package  Warm run  Package in MB")
    with tempfile.TemporaryDirectory() as folder:
        package = Path(folder, "model.hexrun")
        for threads in [1, 2]:
            options = [*shapes, "--device=cpu", f"--threads={threads}"]
            cold, packaged, warm = measure(arguments.hexrun, arguments.model, package, options)
            size = package.stat().st_size / 1e6
            print(f"{threads:7}{cold:16.1f}{packaged:18.1f}{warm:10.1f}{size:15.1f}")


if __name__ == "__main__":
    main()
