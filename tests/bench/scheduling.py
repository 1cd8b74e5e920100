"""Measures the scheduler on the modelled cards of the tests. It says nothing of any real device.

First it compares some ways to use the cards with the best that the cards allow. Then it compares
`auto` with the best of all placements, on small random graphs with random cards.
"""

import argparse
import asyncio
import itertools
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import hexrun
from support.cards import PLUGIN
from support.fake_gpus import NO_DRIVERS
from support.onnx_graph import Graph

Options = dict[str, dict[str, str | int]]
Feeds = dict[str, Any]
WIDTH = 256


def save(folder: Path, graph: Graph, *outputs: str) -> Path:
    (folder / "model.onnx").write_bytes(graph.proto(*outputs).SerializeToString())
    return folder / "model.onnx"


def load(model: Path, device: str, options: Options, **more: Any) -> hexrun.Session:
    settings: dict[str, Any] = {
        "threads": 1,
        "cache": "",
        "plugins": [PLUGIN],
        "device_options": options,
    }
    return hexrun.Session(model, device, **settings | more)


def milliseconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return 1e3 * (time.perf_counter() - start)


def latency(session: hexrun.Session, feeds: Feeds, runs: int = 30) -> float:
    session.run(feeds)
    return float(np.median([milliseconds(partial(session.run, feeds)) for _ in range(runs)]))


def interval(session: hexrun.Session, feeds: Feeds, runs: int = 300) -> float:
    async def stream() -> None:
        await asyncio.gather(*(session.run_async(feeds) for _ in range(runs)))

    asyncio.run(stream())
    return milliseconds(lambda: asyncio.run(stream())) / runs


def dense(g: Graph, x: str, count: int, activation: str = "Relu") -> str:
    for _ in range(count):
        weights = np.random.RandomState(len(g.nodes)).standard_normal((WIDTH, WIDTH)) / WIDTH**0.5
        x = g.op(activation, g.op("MatMul", x, weights.astype(np.float32)))
    return x


def scenarios(folder: Path) -> Iterator[tuple[str, float, float]]:
    """Each is a name, and the ideal and the measured milliseconds."""
    rows, card_ms = np.ones((512, WIDTH), np.float32), 8
    g = Graph()
    model = save(folder, g, dense(g, g.input(rows), 12))
    card: Options = {"card": {"idle": 1, "macs_per_us": 12 * rows.size * WIDTH // 1000 // card_ms}}
    one: Options = {"card": {"idle": 1, "launch_us": 1000 * card_ms}}
    cpu_ms = latency(load(model, "cpu", {}), g.feeds)
    both = load(model, "card:0+card:1", card)
    yield "Two cards share a stream", card_ms / 2, interval(both, g.feeds)
    yield "Two cards share a batch", card_ms / 2, latency(both, g.feeds)
    together = 1 / (1 / card_ms + 1 / cpu_ms)
    yield (
        "A card and the CPU share a stream",
        together,
        interval(load(model, "card:0+cpu", one), g.feeds),
    )
    small: Options = {"card": card["card"] | {"memory": 8 * WIDTH * WIDTH * 4}}
    pipeline = load(model, "card:0+card:1", small)
    yield "A pipeline over two cards", card_ms / 2, interval(pipeline, g.feeds)

    g = Graph()
    stem = g.op("Abs", g.input(rows))
    model = save(folder, g, g.op("Add", g.op("Sin", stem), dense(g, stem, 12)))
    forked = load(model, "cpu", one, pins={"operators": {"Sin": "card:0"}})
    yield "A CPU's branch overlaps a card's", max(card_ms, cpu_ms), latency(forked, g.feeds)


def random_graph(folder: Path, random: np.random.RandomState, size: int) -> tuple[Path, Graph]:
    """Products of unlike sizes, activations and sums, with forks."""
    g = Graph()
    rows = int(random.choice([32, 64, 128]))
    widths = {g.input(np.ones((rows, WIDTH), np.float32), fixed=True): WIDTH}
    while len(g.nodes) < size:
        x = random.choice(list(widths)[-2:])
        peers = [name for name in widths if widths[name] == widths[x] and name != x]
        kind = random.choice(["MatMul", "MatMul", "MatMul", "Tanh", "Sigmoid", "Add"])
        if kind == "MatMul":
            width = int(random.choice([WIDTH, WIDTH, 3 * WIDTH]))
            weights = random.standard_normal((widths[x], width)) / widths[x] ** 0.5
            widths[g.op(kind, x, weights.astype(np.float32))] = width
        elif kind != "Add" or peers:
            operands = [x, random.choice(peers)] if kind == "Add" else [x]
            widths[g.op(kind, *map(str, operands))] = widths[x]
    read = {name for node in g.nodes for name in node.input}
    return save(folder, g, *(name for name in widths if name not in read)), g


def random_card(random: np.random.RandomState) -> dict[str, str | int]:
    def between(least: float, most: float) -> int:
        return int(least * (most / least) ** random.uniform())

    lacks = [op for op in ["tanh", "sigmoid", "add"] if random.uniform() < 0.4]
    return {
        "idle": 1,
        "launch_us": between(50, 600),
        "macs_per_us": between(30_000, 500_000),
        "bytes_per_us": between(500, 8000),
        "lacks": "+".join(lacks),
    }


def judge_auto(folder: Path, seed: int) -> tuple[float, float, bool]:
    """Its time over the best placement's and the best single device's, and whether a mix wins."""
    random = np.random.RandomState(seed)
    model, g = random_graph(folder, random, 7 if seed % 2 else 5)
    # With seven nodes there is one card, and the other takes nothing.
    useless: dict[str, str | int] = {"lacks": "matmul+tanh+sigmoid+add"}
    options = {
        "card:0": random_card(random),
        "card:1": useless if seed % 2 else random_card(random),
    }
    takers = [
        ["cpu", *(c for c in options if node.op_type.lower() not in str(options[c]["lacks"]))]
        for node in g.nodes
    ]

    def pinned(devices: tuple[str, ...]) -> hexrun.Session:
        nodes = {node.name: device for node, device in zip(g.nodes, devices, strict=True)}
        return load(model, "card:0,card:1", options, pins={"nodes": nodes}, timeout=60)

    times = {way: latency(pinned(way), g.feeds, 3) for way in itertools.product(*takers)}
    best = [pinned(way) for way in sorted(times, key=times.__getitem__)[:4]]
    singles = [load(model, f"{c},cpu", {c: options[c]}, timeout=60) for c in options]
    sessions = [load(model, "auto", options), load(model, "cpu", {}), *singles, *best]
    rounds = [[latency(session, g.feeds, 5) for session in sessions] for _ in range(6)]
    # Two sessions with one placement differ by where their memory lies, which is not judged here.
    ways = [[node["device"] for node in session.explain()["nodes"]] for session in sessions]
    least = np.min(rounds, axis=0)
    auto, *others = (least[[way == other for other in ways]].min() for way in ways)
    return auto / min(others), auto / min(others[:3]), min(others) < 0.9 * min(others[:3])


def main() -> None:
    parser = argparse.ArgumentParser("./dev bench --scheduling", description=__doc__)
    parser.add_argument("--graphs", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    given = parser.parse_args()
    os.environ.update(NO_DRIVERS)
    sys.stderr = os.fdopen(os.dup(2), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # Thousands of sessions give notices.
    with tempfile.TemporaryDirectory() as name:
        print(f"{'Scenario':<36}Ideal, ms  Measured  Efficiency")
        for title, ideal, measured in scenarios(Path(name)):
            print(f"{title:<36}{ideal:9.2f}{measured:10.2f}{ideal / measured:12.2f}", flush=True)
        seeds = range(given.first_seed, given.first_seed + given.graphs)
        rows = np.array([judge_auto(Path(name), seed) for seed in seeds]).reshape(-1, 3)
    for seed, (over_best, over_single, _) in zip(seeds, rows, strict=True):
        if over_best > 1.1 or over_single > 1.05:
            print(f"Seed {seed}: {over_best:.2f} of the best, {over_single:.2f} of the best single")
    if given.graphs:
        print(f"\nOf {len(rows)} graphs, a mix wins by a tenth on {rows[:, 2].sum():.0f}.")
        print(f"auto is within 10% of the best placement on {np.sum(rows[:, 0] <= 1.1)},")
        print(f"and takes at most {rows[:, 1].max():.2f} of the best single device's time.")


if __name__ == "__main__":
    main()
