"""Times Hexrun beside other runtimes, on the same inputs, threads and precision.

Each runs in a process of its own, in turn, for several rounds. A figure is the best round's median,
and counts only if the first output agrees with ONNX Runtime's.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from bench import results
from bench.contest import HEXRUN, Contest, Row, output_of
from bench.peer import PEERS


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    add = parser.add_argument
    add(
        "--model",
        nargs="+",
        action="append",
        metavar=("FILE", "[NAME=]SHAPE"),
        help="an ONNX file, and the shapes that it leaves open; repeat it (the demo's ResNet-50)",
    )
    add("--threads", type=int, nargs="+", default=[1, 2])
    add("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    add("--rounds", type=int, default=3)
    add("--seconds", type=float, default=1, help="of timed runs in a round")
    add("--tolerance", type=float, default=0.01, help="of the error's norm; int8 needs about 0.1")
    add("--chart", type=Path, help="an .svg or .png file (build/bench.svg)")
    add("--hexrun", type=Path, required=True, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if min(*options.threads, options.rounds) < 1:
        parser.error("--threads and --rounds must be at least 1")
    return options


def fma_peak() -> float:
    with tempfile.TemporaryDirectory() as folder:
        source, program = Path(__file__).with_name("fma_peak.c"), Path(folder, "peak")
        output_of("cc", "-O2", "-march=native", "-ffp-contract=fast", source, "-o", program)
        return float(output_of(program))


def main() -> int:
    options = parse_options()
    runtimes = [*dict.fromkeys(options.peers), HEXRUN]
    peak = fma_peak()
    print(f"One core's measured FMA peak is {peak:.0f} GFLOP/s.")
    print("Milliseconds a run (load and first run in ms, peak MB).\n")
    print(results.heading(runtimes), flush=True)
    rows: list[Row] = []
    for file, *shapes in options.model:
        model = Path(file)
        name = model.resolve().parent.name if model.stem == "model" else model.stem
        with tempfile.TemporaryDirectory() as folder:
            contest = Contest(options.hexrun, model, shapes, Path(folder))
            for threads in options.threads:
                rows.append(Row(name, threads, contest.macs))
                contest.hold(
                    rows[-1], runtimes[:-1], options.rounds, options.seconds, options.tolerance
                )
                print(results.line(rows[-1], runtimes, peak), flush=True)
    results.draw(rows, runtimes, options.chart)
    print(f"\n{results.summary(rows)}\nThe chart is {options.chart}")
    return 0 if all(HEXRUN in row.figures for row in rows) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except subprocess.CalledProcessError as error:
        sys.exit(error.stderr.strip() or str(error))
