"""Runs the fuzzers, each on a core of its own, and fails if one finds a fault."""

import argparse
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

TARGETS = [
    *("onnx", "program_desc", "paddle_json", "naive_buffer", "package", "operator"),
    *("npy", "deployment", "request", "cache"),
]


def fuzz(build: Path, corpus: Path, seconds: int, target: str) -> bool:
    (corpus / target).mkdir(parents=True, exist_ok=True)
    log = corpus / f"{target}.log"
    command = [
        str(build / "tests" / "fuzz" / "fuzz"),
        f"-max_total_time={seconds}",
        f"-max_len={128 if target == 'operator' else 32_768}",
        "-len_control=0",
        "-entropic=0",  # With so many edges, its bookkeeping takes a quarter of the time.
        "-timeout=30",
        "-rss_limit_mb=4096",
        "-print_final_stats=1",
        f"-artifact_prefix={corpus / target}-",
        str(corpus / target),
    ]
    with log.open("w") as output:
        environment = os.environ | {"HEXRUN_FUZZ_TARGET": target}
        status = subprocess.run(command, env=environment, stderr=output, check=False).returncode
    runs = re.findall(r"number_of_executed_units: (\d+)", log.read_text(errors="replace"))
    verdict = "no fault" if status == 0 else f"a fault; see {log}"
    print(f"{target}: {''.join(runs)} inputs, {verdict}", flush=True)
    return status == 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--corpus", type=Path, required=True, help="it grows from run to run")
    parser.add_argument("--minutes", type=float, default=15, help="for each target (15)")
    parser.add_argument("targets", nargs="*", default=TARGETS, help=", ".join(TARGETS))
    options = parser.parse_args()
    if unknown := set(options.targets) - set(TARGETS):
        parser.error(f"there is no target {', '.join(sorted(unknown))}")
    run = partial(fuzz, options.build, options.corpus, max(round(options.minutes * 60), 1))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return 0 if all(list(pool.map(run, options.targets))) else 1


if __name__ == "__main__":
    sys.exit(main())
