"""Exports the calls with Paddle 3, and stores the programs and their answers."""

import tarfile
import tempfile
from pathlib import Path

from exported import ARCHIVE, CALLS
from exported.export import export


def anonymous(member):
    """So that the same exports make the same archive."""
    plain = tarfile.TarInfo(member.name)
    plain.size = member.size
    return plain


with tempfile.TemporaryDirectory() as root, tarfile.open(ARCHIVE, "w:xz") as archive:
    for call in CALLS:
        print(call.line, flush=True)
        folder = Path(root, call.key)
        folder.mkdir()
        export(call, folder)
        for answers in sorted(folder.glob("*.npz")):
            for file in map(answers.with_suffix, [".json", ".pdiparams", ".npz"]):
                if file.exists():
                    archive.add(file, f"{call.key}/{file.name}", filter=anonymous)
