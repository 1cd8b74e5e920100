"""Runs every linter, and ends with a count of those that passed and failed."""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"


def tracked(*patterns: str) -> list[str]:
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", *patterns]
    names = subprocess.check_output(listing, cwd=ROOT, text=True).split("\0")
    return [name for name in names if (ROOT / name).is_file()]


def passes(*command: str) -> bool:
    return subprocess.run(command, cwd=ROOT, check=False).returncode == 0


def fingerprint(command: str) -> str:
    """Changes with the flags, the rules, the source and every header of ours that it includes."""
    words = [word for word in shlex.split(command) if word != "ccache"]
    flags = words[: words.index("-MD")]
    rule = subprocess.check_output([*flags, "-MM", words[-1]], cwd=BUILD, text=True)
    digest = hashlib.sha256(shlex.join(flags).encode())
    for name in [*tracked("*.clang-tidy"), *re.findall(r"\.\./(\S+)", rule)]:
        digest.update((ROOT / name).read_bytes())
    return digest.hexdigest()


def tidy_one(source: str, command: str, cache: Path) -> bool:
    """clang-tidy takes seconds a file, so one that has passed is not checked until it changes."""
    stamp = cache / fingerprint(command)
    if not stamp.exists():
        tidy = ["clang-tidy-22", "--quiet", "-p", ".", source]
        result = subprocess.run(tidy, cwd=BUILD, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            print(result.stdout or result.stderr, flush=True)
            return False
        stamp.touch()
    return True


def tidy_all(cache: Path) -> bool:
    cache.mkdir(parents=True, exist_ok=True)
    entries = json.loads((BUILD / "compile_commands.json").read_bytes())
    ours = {f"../{name}" for name in tracked("*.c", "*.cpp")}
    commands = {entry["file"]: entry["command"] for entry in entries if entry["file"] in ours}
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda name: tidy_one(name, commands[name], cache), commands))
    return all(results)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--fix", action="store_true", help="reformat first")
    options = parser.parse_args()
    sources = tracked("*.c", "*.cpp", "*.h", "*.hpp")
    if options.fix:
        passes("clang-format-16", "-i", *sources)
        passes("ruff", "format", "--quiet")

    results = {
        "clang-format": passes("clang-format-16", "--dry-run", "--Werror", *sources),
        "ruff": passes("ruff", "check", "--quiet"),
        "ruff format": passes("ruff", "format", "--check", "--quiet"),
        "mypy": passes("mypy"),
        "shellcheck": passes(
            "shellcheck", "dev", ".ci/run", *tracked("tools/pack*", "tools/enter")
        ),
        "verilator": passes("verilator", "--lint-only", "-Wall", *sorted(tracked("*.sv"))),
        "clang-tidy": tidy_all(options.cache),
    }
    failed = [name for name, passed in results.items() if not passed]
    for name in failed:
        print(f"{name} found faults")
    print(f"{len(results) - len(failed)} passed, {len(failed)} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
