"""Writes BUILD/per-file/compile_commands.json, which has one command for each source file.

Meson's own list names the generated batches of a unity build, and not the files in them. clang-tidy
and clangd need each file by itself.
"""

import argparse
import json
import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

BATCH = re.compile(r"-unity\d+\.(c|cpp)$")


def sources_of(build: Path, file: str) -> list[str]:
    """Returns the files of a batch, or else the file itself, relative to the build folder."""
    if not BATCH.search(file):
        return [file]
    included = re.findall(r"^#include\s*<(.+)>$", (build / file).read_text(), re.MULTILINE)
    return [os.path.relpath(path, build) for path in included]


def flags_of(command: str) -> list[str]:
    """Returns the compiler and its flags, without the outputs or the build folder's own path."""
    words = shlex.split(command)
    flags = words[: words.index("-MD")]
    return [
        flag for flag in flags if flag != "ccache" and not flag.startswith("-fmacro-prefix-map")
    ]


def commands_of(build: Path) -> Iterator[tuple[str, list[str]]]:
    for entry in json.loads((build / "compile_commands.json").read_bytes()):
        for source in sources_of(build, entry["file"]):
            yield source, flags_of(entry["command"])


def write_per_file_commands(build: Path) -> dict[str, list[str]]:
    """Returns each source's flags. A source that several targets compile has those of the last."""
    commands = dict(commands_of(build))
    entries = [
        {"directory": str(build), "file": source, "arguments": [*flags, "-c", source]}
        for source, flags in commands.items()
    ]
    (build / "per-file").mkdir(exist_ok=True)
    (build / "per-file" / "compile_commands.json").write_text(json.dumps(entries, indent=1))
    return commands


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, metavar="BUILD")
    write_per_file_commands(parser.parse_args().build.resolve())
