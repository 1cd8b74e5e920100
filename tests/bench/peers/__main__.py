"""Times Hexrun beside other runtimes, on the same inputs, threads and precision.

Each runs in a process of its own, in turn, for several rounds. A figure is the best round's median,
and counts only if the first output agrees with ONNX Runtime's.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from peers import results
from peers.comparison import HEXRUN, Comparison, Row, Target, output_of
from peers.peer import CPU_PEERS, CUDA_PEERS, GPU_PEERS, PEERS
from peers.seeded import IMAGE


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    add = parser.add_argument
    add(
        "--model",
        nargs="+",
        action="append",
        default=[],
        metavar=("FILE", "[NAME=]SHAPE"),
        help="an ONNX file, and the shapes that it leaves open; repeat it (the demo's ResNet-50)",
    )
    add("--torchvision", nargs="+", default=[], metavar="NAME", help="seeded, such as resnet50")
    add("--batch", type=int, nargs="+", default=[1, 32], help="for those networks (1 32)")
    add("--device", default="cpu", help="Hexrun's; any other has the two CUDA peers by default")
    add("--precision", choices=["fp16"], help="of Hexrun and of the GPU peers (fp32)")
    add("--tune", action="store_true", help="run `hexrun tune` on each model first")
    add("--threads", type=int, nargs="+", help="(1 2; for a GPU, 1)")
    add("--peers", nargs="+", choices=PEERS, help="PyTorch's run only --torchvision's networks")
    add("--rounds", type=int, default=3)
    add("--seconds", type=float, default=1, help="of timed runs in a round")
    add("--tolerance", type=float, default=0.01, help="of the error's norm; int8 needs about 0.1")
    add("--chart", type=Path, help="an .svg or .png file (build/bench.svg)")
    add("--hexrun", type=Path, required=True, help=argparse.SUPPRESS)
    options = parser.parse_args()
    on_cpu = options.device == "cpu"
    options.threads = options.threads or ([1, 2] if on_cpu else [1])
    options.peers = options.peers or list(CPU_PEERS if on_cpu else CUDA_PEERS)
    if min(*options.threads, *options.batch, options.rounds) < 1:
        parser.error("--threads, --batch and --rounds must be at least 1")
    if options.precision and not set(options.peers) <= set(GPU_PEERS):
        parser.error(f"--precision is only for the peers {', '.join(GPU_PEERS)}")
    if not options.model and not options.torchvision:
        parser.error("name a --model, or a network of --torchvision")
    return options


def fma_peak() -> float:
    with tempfile.TemporaryDirectory() as folder:
        source, program = Path(__file__).with_name("fma_peak.c"), Path(folder, "peak")
        output_of("cc", "-O2", "-march=native", "-ffp-contract=fast", source, "-o", program)
        return float(output_of(program))


def entries(options: argparse.Namespace) -> Iterator[tuple[str, Path, list[str]]]:
    """Each model's title, file and shapes."""
    for file, *shapes in options.model:
        model = Path(file)
        yield model.resolve().parent.name if model.stem == "model" else model.stem, model, shapes
    for name in options.torchvision:
        with tempfile.TemporaryDirectory() as folder:
            output_of(sys.executable, "-m", "peers.seeded", name, folder)
            for batch in options.batch:
                shape = "x".join(map(str, (batch, *IMAGE)))
                yield f"{name}, batch {batch}", Path(folder, f"{name}.onnx"), [shape]


def main() -> int:
    options = parse_options()
    runtimes = [*dict.fromkeys(options.peers), HEXRUN]
    peak = fma_peak() if options.device == "cpu" else None
    if peak:
        print(f"One core's measured FMA peak is {peak:.0f} GFLOP/s.")
    print("Milliseconds a run (load and first run in ms, peak MB).\n")
    print(results.heading(runtimes), flush=True)
    target = Target(options.hexrun, options.device, options.precision, options.tune)
    rows: list[Row] = []
    devices: set[str] = set()
    for name, model, shapes in entries(options):
        with tempfile.TemporaryDirectory() as folder:
            comparison = Comparison(target, model, shapes, Path(folder))
            devices.update(comparison.devices)
            for threads in options.threads:
                rows.append(Row(name, threads, comparison.macs))
                comparison.measure(
                    rows[-1], runtimes[:-1], options.rounds, options.seconds, options.tolerance
                )
                print(results.line(rows[-1], runtimes, peak), flush=True)
    print()
    for row in json.loads(output_of(options.hexrun, "devices", "--json")):
        if row["name"] in devices:
            warning = ". It is emulated, so its times say nothing" if row["emulated"] else ""
            print(f"Hexrun ran on {row['name']}: {row['description']}{warning}.")
    results.draw(rows, runtimes, options.chart)
    print(f"{results.summary(rows)}\nThe chart is {options.chart}")
    return 0 if all(HEXRUN in row.figures for row in rows) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except subprocess.CalledProcessError as error:
        sys.exit(error.stderr.strip() or str(error))
