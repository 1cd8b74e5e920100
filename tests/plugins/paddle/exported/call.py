"""One line of a `.txt` file here: Python statements, of which the last is the result.

`f = LAYER; ...` makes a layer first. A line that starts with `static:` is exported only with the
extents of its operands, because Paddle fails on it with open ones.
"""

import dataclasses
import re
import zlib

from exported.operands import OPERANDS


@dataclasses.dataclass
class Call:
    line: str

    @property
    def statements(self):
        return self.line.removeprefix("static: ").split("; ")

    @property
    def operands(self):
        words = re.findall(r"(?<![\w.])\w+\b(?!=[^=])", re.sub("'.*?'", "", self.line))
        return {name: OPERANDS[name] for name in sorted(OPERANDS.keys() & words)}

    @property
    def key(self):
        """Changes with the call, so that a stale answer is never used."""
        operands = [(x.dtype.name, x.tolist()) for x in self.operands.values()]
        return f"{zlib.crc32(repr((self.statements, operands)).encode()):08x}"


def read_calls(path):
    lines = path.read_text().splitlines()
    return [Call(line) for line in lines if line and not line.startswith("#")]
