"""Turns what callers have into the arrays that a model takes."""

import difflib
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from hexrun import _native
from hexrun.device_tensor import DeviceTensor
from hexrun.errors import InvalidError, UsageError, input_error

Array: TypeAlias = NDArray[Any]
Lod: TypeAlias = Sequence[Sequence[int]]
Feed: TypeAlias = tuple[Array | _native.Kept, int, Lod]

# By hxr_dtype. NumPy has no bfloat16, so that travels as its bits.
DTYPES = {code: np.dtype(letter) for code, letter in enumerate(_native.formats) if code > 0}
BF16 = 11
CODES = {dtype: code for code, dtype in DTYPES.items() if code != BF16}
LEFT_OUT: Feed = (np.empty(0), 0, ())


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
    """Arrays by name or by index. `lod` has the offsets of those that are ragged.

    After a run with `keep_on_device`, an output may be a `DeviceTensor` in place of an array.
    """

    lod: dict[str, Lod]

    def __getitem__(self, key: str | int) -> Array:
        return list(self.values())[key] if isinstance(key, int) else super().__getitem__(key)


def bound(out: Mapping[str, Array] | None) -> dict[str, Feed]:
    """The caller's arrays for some outputs. They are written in place, so none is converted."""
    feeds: dict[str, Feed] = {}
    for name, array in (out or {}).items():
        if not (isinstance(array, np.ndarray) and array.flags.carray and array.dtype.isnative):
            raise UsageError(f"output '{name}' needs a writable, C-contiguous NumPy array")
        if array.dtype.name == "bfloat16":
            feeds[name] = (array.view(DTYPES[BF16]), BF16, ())
        elif array.dtype in CODES:
            feeds[name] = (array, CODES[array.dtype], ())
        else:
            raise UsageError(f"output '{name}' cannot be written to an array of {array.dtype}")
    return feeds


def gathered(
    results: Sequence[tuple[str, object, Lod]], out: Mapping[str, Array] | None
) -> Outputs:
    outputs = Outputs()
    outputs.lod = {}
    for name, tensor, offsets in results:
        if type(tensor) is _native.Kept:
            outputs[name] = cast(Array, DeviceTensor(tensor))
        else:
            outputs[name] = out[name] if out and name in out else np.asarray(tensor)
        if offsets:
            outputs.lod[name] = offsets
    return outputs


def as_array(given: object) -> Array:
    if isinstance(given, np.ndarray):
        return given
    return np.from_dlpack(given) if hasattr(given, "__dlpack__") else np.asarray(given)


def bfloat16_bits(numbers: Array) -> Array:
    """Rounds to the nearest, with ties to even, in one step: by way of float32 would be two."""
    wide = numbers.astype(np.float64)
    step = np.ldexp(1.0, np.maximum(np.frexp(wide)[1], -125) - 8)
    with np.errstate(over="ignore", invalid="ignore"):
        rounded = np.asarray(np.rint(wide / step) * step).astype(np.float32)
    return np.asarray(rounded.view(np.uint32) >> 16).astype(np.uint16)


def from_numbers(given: object, array: Array, code: int) -> Array | None:
    """Python's own numbers, which NumPy has read as `array`, in a type. None if they do not fit."""
    dtype = DTYPES[code]
    if code == BF16:
        bits = bfloat16_bits(array)
        return bits if np.array_equal(bits & 0x7FFF == 0x7F80, np.isinf(array)) else None
    with np.errstate(all="ignore"):
        if dtype.kind == "f":
            narrow = array.astype(dtype)
            return narrow if np.array_equal(np.isinf(narrow), np.isinf(array)) else None
        # NumPy reads a list that holds a large integer as floats, which lose its digits.
        exact = np.array(given, dtype=object) if array.dtype.kind == "f" else array
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        if not np.all((exact >= low) & (exact <= high)):
            return None
        whole = exact.astype(dtype)
    return whole if np.array_equal(whole.astype(exact.dtype), exact) else None


def converted(given: object, name: str, code: int) -> Array:
    """Python's own numbers take the model's type. Of arrays, only float64 changes its type."""
    dtype = DTYPES[code]
    wanted = "bfloat16" if code == BF16 else dtype.name
    try:
        array = as_array(given)
    except (ValueError, TypeError, RuntimeError, BufferError) as error:
        raise input_error(name, str(error)) from error
    if array.dtype.newbyteorder("=") == dtype:
        pass
    elif code == BF16 and array.dtype.name == wanted:
        array = array.view(dtype)
    elif isinstance(given, list | tuple | int | float) and array.dtype.kind in "biuf":
        numbers = from_numbers(given, array, code)
        if numbers is None:
            raise input_error(name, f"the values do not fit {wanted}")
        array = numbers
    elif array.dtype.name == "float64" and dtype == np.float32:
        warnings.warn(f"input '{name}' is float64, and is converted to float32", stacklevel=4)
    else:
        raise input_error(name, f"the array is {array.dtype}, but the model needs {wanted}")
    return np.require(array, dtype, ["C", "A"])


class Feeder:
    """Binds inputs to one model's ports."""

    def __init__(self, rows: list[Any], optional_rows: list[Any]) -> None:
        self._required = {name: (code, DTYPES[code]) for name, code, _ in rows}
        self._ports = self._required | {
            name: (code, DTYPES[code]) for name, code, _ in optional_rows
        }

    def __call__(self, inputs: Mapping[str, object], lod: Mapping[str, Lod] | None) -> list[Feed]:
        ports = self._required
        if not isinstance(inputs, Mapping):
            raise InvalidError(f"the inputs must be a dict with the keys {list(ports)}")
        if lod or inputs.keys() != ports.keys():
            self._check_names(inputs, lod or {})
            ports = self._ports
        feeds: list[Feed] = []
        for name, (code, dtype) in ports.items():
            if name not in inputs:
                feeds.append(LEFT_OUT)
                continue
            given = inputs[name]
            tensor: Array | _native.Kept
            if type(given) is np.ndarray and given.dtype == dtype and given.flags.carray:
                tensor = given
            elif isinstance(given, DeviceTensor):
                tensor = given._kept
            else:
                tensor = converted(given, name, code)
            feeds.append((tensor, code, lod.get(name, ()) if lod else ()))
        return feeds

    def _check_names(self, inputs: Mapping[str, object], lod: Mapping[str, Lod]) -> None:
        for name in [*inputs, *lod]:
            if name not in self._ports:
                near = difflib.get_close_matches(str(name), self._ports, n=1)
                hint = f"; did you mean '{near[0]}'?" if near else "."
                names = ", ".join(self._ports)
                message = f"the model has no input '{name}'{hint} The choices: {names}."
                raise InvalidError(message, input=str(name))
        for name in self._required:
            if name not in inputs:
                raise InvalidError(f"the input '{name}' is missing", input=name)
        for name, levels in lod.items():
            if any(np.ndim(level) != 1 for level in levels):
                raise input_error(name, "the LoD must be a list of levels, as [[0, 2, 5]]")
