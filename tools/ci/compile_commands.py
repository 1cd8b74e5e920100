"""Writes BUILD/per-file/compile_commands.json, which has one command for each source file.

Meson's own list names the generated batches of a unity build, and not the files in them. clangd
needs each file by itself.
"""

import argparse
import json
import os
import re
import shlex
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


def units_of(build: Path) -> dict[str, tuple[str, list[str]]]:
    """Maps each source to the translation unit that holds it, and that unit's flags.

    A source that several targets compile has those of the last.
    """
    return {
        source: (entry["file"], flags_of(entry["command"]))
        for entry in json.loads((build / "compile_commands.json").read_bytes())
        for source in sources_of(build, entry["file"])
    }


def write_per_file_commands(build: Path) -> None:
    entries = [
        {"directory": str(build), "file": source, "arguments": [*flags, "-c", source]}
        for source, (_, flags) in units_of(build).items()
    ]
    (build / "per-file").mkdir(exist_ok=True)
    (build / "per-file" / "compile_commands.json").write_text(json.dumps(entries, indent=1))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, metavar="BUILD")
    write_per_file_commands(parser.parse_args().build.resolve())
