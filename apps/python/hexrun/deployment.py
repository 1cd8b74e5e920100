"""Models with their processing, from a picture to an answer."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from hexrun import _native
from hexrun.errors import InvalidError
from hexrun.session import FilePath, Session
from hexrun.tensors import DTYPES, Feed, Lod, as_array

UINT8 = next(code for code, dtype in DTYPES.items() if dtype == np.uint8)


class Deployment:
    """A deployment file, or its contents as a dict. Any number of threads may run it at once.

    A picture is the path of a PNG or a JPEG, such a file's bytes, or an array of uint8 with the
    shape (height, width, 3) and red first.
    """

    models: dict[str, Session]

    def __init__(self, source: FilePath | dict[str, Any]) -> None:
        if isinstance(source, dict):
            self._native = _native.Deployment(json.dumps(source, default=os.fspath), False)
        else:
            self._native = _native.Deployment(os.fsencode(source), True)
        sessions = [Session.__new__(Session)._adopt(model) for model in self._native.models()]
        self.models = {session._name: session for session in sessions}

    def run(self, given: object, lod: Mapping[str, Lod] | None = None) -> dict[str, Any]:
        """The answer for a picture. A dict holds the model's own inputs, and skips `before`."""
        if isinstance(given, Mapping):
            first = next(iter(self.models.values()))
            encoded = self._native.run_on_tensors(first._feed(given, lod))
        else:
            encoded = self._native.run(self._pixels(given))
        answer: dict[str, Any] = json.loads(encoded)
        return answer

    def draw(self, picture: object) -> bytes:
        """Runs, and gives a PNG of the picture with the answer on it."""
        return self._native.draw(self._pixels(picture))

    def _pixels(self, picture: object) -> Feed:
        if isinstance(picture, str | os.PathLike):
            picture = Path(picture).read_bytes()
        if isinstance(picture, bytes | bytearray):
            picture = self._native.decode(bytes(picture))
        pixels = as_array(picture)
        if pixels.dtype != np.uint8:
            raise InvalidError(f"a picture's array must be of uint8, but is of {pixels.dtype}")
        return np.ascontiguousarray(pixels), UINT8, ()
