"""Turns what callers have into the arrays that a model takes."""

import difflib
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hexrun.errors import InvalidError

Array: TypeAlias = NDArray[Any]
Lod: TypeAlias = Sequence[Sequence[int]]
Feed: TypeAlias = tuple[Array, int, Lod]

# By hxr_dtype. NumPy has no bfloat16, so that travels as its bits.
DTYPES = {code: np.dtype(letter) for code, letter in enumerate("?bhilBHILeHfd", start=1)}


@dataclass(frozen=True)
class Port:
    """An input or an output. None stands for what is known only once it runs."""

    name: str
    dtype: np.dtype[Any] | None
    shape: tuple[int | None, ...] | None

    @classmethod
    def from_row(cls, name: str, code: int, shape: list[int] | None) -> "Port":
        extents = None if shape is None else tuple(n if n >= 0 else None for n in shape)
        return cls(name, DTYPES.get(code), extents)


class Outputs(dict[str, Array]):
    """Arrays by their names, or by their places. `lod` has the offsets of those that are ragged."""

    lod: dict[str, Lod]

    def __getitem__(self, key: str | int) -> Array:
        return list(self.values())[key] if isinstance(key, int) else super().__getitem__(key)


def as_array(given: object) -> Array:
    if isinstance(given, np.ndarray):
        return given
    return np.from_dlpack(given) if hasattr(given, "__dlpack__") else np.asarray(given)


def converted(given: object, name: str, dtype: np.dtype[Any]) -> Array:
    """Python's own numbers take the model's type. Of arrays, only float64 changes its type."""
    try:
        array = as_array(given)
    except (ValueError, TypeError, RuntimeError, BufferError) as error:
        raise InvalidError(f"input '{name}': {error}") from error
    if array.dtype.newbyteorder("=") == dtype:
        pass
    elif isinstance(given, list | tuple | int | float) and array.dtype.kind in "biuf":
        if dtype.kind != "f" and not np.array_equal(array.astype(dtype), array):
            raise InvalidError(f"input '{name}': its values do not fit {dtype}")
    elif array.dtype.name == "float64" and dtype == np.float32:
        warnings.warn(f"input '{name}' is float64, and is converted to float32", stacklevel=4)
    else:
        raise InvalidError(f"input '{name}': it is {array.dtype}, but the model needs {dtype}")
    return np.require(array, dtype, ["C", "A"])


class Feeder:
    """Binds inputs to one model's ports."""

    def __init__(self, rows: list[Any]) -> None:
        self._ports = {name: (code, DTYPES[code]) for name, code, _ in rows}

    def __call__(self, inputs: Mapping[str, object], lod: Mapping[str, Lod] | None) -> list[Feed]:
        if not isinstance(inputs, Mapping):
            raise InvalidError(f"the inputs must be a dict with the keys {list(self._ports)}")
        if lod or inputs.keys() != self._ports.keys():
            self._check_names(inputs, lod or {})
        feeds: list[Feed] = []
        for name, (code, dtype) in self._ports.items():
            given = inputs[name]
            if not (type(given) is np.ndarray and given.dtype == dtype and given.flags.carray):
                given = converted(given, name, dtype)
            feeds.append((given, code, lod.get(name, ()) if lod else ()))
        return feeds

    def _check_names(self, inputs: Mapping[str, object], lod: Mapping[str, Lod]) -> None:
        for name in [*inputs, *lod]:
            if name not in self._ports:
                near = difflib.get_close_matches(str(name), self._ports, n=1)
                hint = f"; did you mean '{near[0]}'?" if near else "."
                names = ", ".join(self._ports)
                raise InvalidError(f"the model has no input '{name}'{hint} Its inputs: {names}.")
        for name in self._ports:
            if name not in inputs:
                raise InvalidError(f"the input '{name}' is missing")
        for name, levels in lod.items():
            if any(np.ndim(level) != 1 for level in levels):
                raise InvalidError(f"the LoD of '{name}' must be a list of levels, as [[0, 2, 5]]")
