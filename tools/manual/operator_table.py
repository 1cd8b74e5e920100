"""Prints docs/reference/operator-table.md, from the output of `hexrun ops --json` on stdin."""

import json
import sys
import textwrap
from collections.abc import Iterator
from typing import Any

Row = dict[str, Any]

INTRODUCTION = """\
# Which device takes which operator

`./dev tables` writes this page from `hexrun ops`, on x86-64. A mark says that the device has a
kernel, which may still decline a type or a shape; `hexrun explain` says so for a model. `arm` takes
what `x86` does. What a device declines goes to the next one, and at last to `ref`.
A *composite* runs as its parts where it is not taken whole, and a *lowered* operator always does.
[Operators](operators.md) says what they mean."""


def names(rows: list[Row]) -> str:
    return ", ".join(f"`{row['name']}`" for row in rows) + "."


def matrix(rows: list[Row], devices: list[str]) -> Iterator[str]:
    yield "| Operator | Kind | " + " | ".join(devices) + " |"
    yield "|---" * (2 + len(devices)) + "|"
    for row in rows:
        marks = " | ".join("✓" if device in row["backends"] else "" for device in devices)
        yield f"| `{row['name']}` | {row['kind']} | {marks} |"


def section(rows: list[Row], devices: list[str]) -> Iterator[str]:
    lowered = [row for row in rows if row["kind"] == "lowered"]
    reference = [row for row in rows if row["backends"] == ["ref"]]
    others = [row for row in rows if row not in lowered + reference]
    if others:
        yield "\n".join(matrix(others, devices))
    for title, group in ("On `ref` alone", reference), ("Lowered", lowered):
        if group:
            yield textwrap.fill(f"**{title}:** {names(group)}", 120)


def page(rows: list[Row]) -> Iterator[str]:
    rows = [row for row in rows if row["kind"] != "control"]
    devices = sorted({device for row in rows for device in row["backends"]})
    yield INTRODUCTION
    for domain in dict.fromkeys(row["domain"] for row in rows):
        yield f"## `{domain}`"
        yield from section([row for row in rows if row["domain"] == domain], devices)


if __name__ == "__main__":
    print("\n\n".join(page(json.load(sys.stdin))))
