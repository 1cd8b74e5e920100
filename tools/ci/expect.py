"""Runs acceptance cases, and compares their failures with a list of those that are expected.

A listed case must be refused as unsupported. A wrong answer, a crash and a pass all fail.
"""

import argparse
import re
import subprocess
import sys
from pathlib import Path

REFUSAL = "exit code 4:"


def read_list(path: Path) -> set[str]:
    """Each line is a case and then its reason."""
    lines = [line for line in path.read_text(encoding="utf-8").splitlines() if line[:1] != "#"]
    return {case for case, _reason in (line.split(maxsplit=1) for line in lines)}


def surprises(expected: set[str], report: str) -> list[str]:
    failures: dict[str, str] = dict(re.findall(r"^FAIL (\S+): (.*)", report, re.MULTILINE))
    refused = {case for case, why in failures.items() if why.startswith(REFUSAL)}
    return [
        f"{case}: {failures.get(case, 'the case is listed as refused, but did not fail')}"
        for case in sorted((expected | failures.keys()) - (expected & refused))
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("list", type=Path)
    parser.add_argument("command", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    report = subprocess.run(options.command, stdout=subprocess.PIPE, text=True).stdout
    total = re.search(r"^(\d+) passed, .*\n\Z", report, re.MULTILINE)
    if total is None:
        sys.exit(f"{report}The cases did not finish.")
    found = surprises(read_list(options.list), report)
    for line in found:
        print("FAIL", line)
    print(f"{total[1]} passed, {len(found)} failed")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
