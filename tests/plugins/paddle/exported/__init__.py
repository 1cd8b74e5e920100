"""Everyday calls of Paddle 3, the programs that it exports for them, and its answers."""

from pathlib import Path

from exported.call import read_calls

FOLDER = Path(__file__).parent
ARCHIVE = FOLDER / "exports.tar.xz"
CALLS = [call for path in sorted(FOLDER.glob("*.txt")) for call in read_calls(path)]
