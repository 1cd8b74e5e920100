"""Runs every linter, and ends with a count of those that passed and failed."""

import argparse
import functools
import hashlib
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from compile_commands import units_of

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
SHEBANG = re.compile(rb"#!.*\b(ba)?sh\b")


def tracked(*patterns: str) -> list[str]:
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", *patterns]
    names = subprocess.check_output(listing, cwd=ROOT, text=True).split("\0")
    return [name for name in names if (ROOT / name).is_file()]


def passes(*command: str) -> bool:
    return subprocess.run(command, cwd=ROOT, check=False).returncode == 0


def shell_scripts() -> list[str]:
    """Finds scripts by their first line, since most have no extension."""

    def is_script(name: str) -> bool:
        with (ROOT / name).open("rb") as file:
            return SHEBANG.match(file.readline(80)) is not None

    return [name for name in tracked() if name.endswith(".sh") or is_script(name)]


@functools.cache
def tidy_rules() -> bytes:
    return b"".join((ROOT / name).read_bytes() for name in tracked("*.clang-tidy"))


def fingerprint(source: str, flags: list[str]) -> str:
    """Changes with the flags, the rules, the source and every header of ours that it includes."""
    rule = subprocess.check_output([*flags, "-MM", source], cwd=BUILD, text=True)
    digest = hashlib.sha256(shlex.join(flags).encode() + tidy_rules())
    for name in re.findall(r"\.\./(\S+)", rule):
        digest.update((ROOT / name).read_bytes())
    return digest.hexdigest()


def tidy_one(source: str, flags: list[str], cache: Path) -> bool:
    """clang-tidy takes seconds a file, so one that has passed is not checked until it changes."""
    stamp = cache / fingerprint(source, flags)
    if not stamp.exists():
        tidy = ["clang-tidy-22", "--quiet", source, "--", *flags[1:]]
        result = subprocess.run(tidy, cwd=BUILD, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            print(result.stdout or result.stderr, flush=True)
            return False
        stamp.touch()
    return True


def tidy_all(cache: Path, alone: bool) -> bool:
    """Parsing headers is most of the time, so files go in the build's batches, unless `alone`."""
    cache.mkdir(parents=True, exist_ok=True)
    ours = {f"../{name}" for name in tracked("*.c", "*.cpp")}
    commands = {
        source if alone else unit: flags
        for source, (unit, flags) in units_of(BUILD).items()
        if source in ours
    }
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda name: tidy_one(name, commands[name], cache), commands))
    return all(results)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--fix", action="store_true", help="reformat first")
    parser.add_argument("--alone", action="store_true", help="check each file outside its batch")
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
        "shellcheck": passes("shellcheck", *shell_scripts()),
        "verilator": passes("verilator", "--lint-only", "-Wall", *sorted(tracked("*.sv"))),
        "clang-tidy": tidy_all(options.cache, options.alone),
    }
    failed = [name for name, passed in results.items() if not passed]
    for name in failed:
        print(f"{name} found faults")
    print(f"{len(results) - len(failed)} passed, {len(failed)} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
