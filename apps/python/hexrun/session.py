"""One model, from arrays to arrays."""

import json
import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from hexrun import _native
from hexrun.errors import UsageError
from hexrun.stream import Stream
from hexrun.tensors import CODES, Array, Feeder, Lod, Outputs, Port, bound, gathered

FilePath: TypeAlias = str | os.PathLike[str]


def devices() -> list[dict[str, Any]]:
    """What `hexrun devices --json` lists."""
    found: list[dict[str, Any]] = json.loads(_native.devices())
    return found


def model_keys(arguments: Mapping[str, Any]) -> str:
    """A deployment's keys for one model, in JSON, from the arguments of `Session` or `compile`."""
    keys = {key: value for key, value in arguments.items() if value is not None and key != "self"}
    if (device := keys.pop("device", None)) is not None:
        names = device.split(",") if isinstance(device, str) else device
        keys["devices"] = [name.strip() for name in names]
    keys["path"] = keys.pop("model", None)
    keys["plugins"] = {"files": keys.get("plugins", ())}
    return json.dumps(keys, default=os.fspath)


def compile(
    model: FilePath,
    output: FilePath,
    device: str | Sequence[str] | None = None,
    *,
    shapes: Sequence[Mapping[str, Sequence[int]]] = (),
    **options: Any,
) -> dict[str, Any]:
    """Writes a package, which `Session` loads. Returns what `hexrun compile --json` prints.

    Each entry of `shapes` gives shapes by the inputs' names. The options are those of `Session`.
    """
    keys = model_keys({**options, "model": model, "device": device, "warm_up": shapes})
    report: dict[str, Any] = json.loads(_native.compile(keys, os.fsencode(output)))
    return report


class Session:
    """A model that is ready to run. Any number of threads may run it at once.

    The options mean what the keys of the same names do in a deployment file. With no device,
    a package runs on its own devices, and any other model on "cpu".
    """

    inputs: list[Port]
    optional_inputs: list[Port]  # Those that have a default.
    outputs: list[Port]

    def __init__(
        self,
        model: FilePath,
        device: str | Sequence[str] | None = None,
        *,
        params: FilePath | None = None,
        threads: int | None = None,
        precision: str | None = None,
        calibration: FilePath | None = None,
        device_options: Mapping[str, Mapping[str, str | int]] | None = None,
        pins: Mapping[str, Mapping[str, str]] | None = None,
        buckets: Sequence[int] | None = None,
        fallback: bool = True,
        optimize: bool = True,
        isolate: bool | Sequence[str] = False,
        isolate_timeout: float | None = None,
        plugins: Sequence[FilePath] = (),
        cache: FilePath | None = None,
        memory_limit_mb: int | None = None,
        timeout: float | None = None,
    ) -> None:
        # The signature is the one list of options: each is passed on as the key of its name.
        self._adopt(_native.DeployedModel(model_keys(locals())))

    def _adopt(self, model: _native.DeployedModel) -> "Session":
        described = json.loads(model.describe())
        self._model = model
        self._name: str = described["name"]
        self._rows, self._optional_rows = described["inputs"], described["optional_inputs"]
        self._feed = Feeder(self._rows, self._optional_rows)
        self.inputs = [Port.from_row(*row) for row in described["inputs"]]
        self.optional_inputs = [Port.from_row(*row) for row in described["optional_inputs"]]
        self.outputs = [Port.from_row(*row) for row in described["outputs"]]
        return self

    def run(
        self,
        inputs: Mapping[str, object],
        lod: Mapping[str, Lod] | None = None,
        *,
        out: Mapping[str, Array] | None = None,
        priority: int = 0,
        keep_on_device: bool = False,
    ) -> Outputs:
        """Takes NumPy arrays, lists, or anything with `__dlpack__` whose memory is the host's.

        `lod` gives the offsets of ragged inputs, as in {"words": [[0, 2, 5]]}. `out` has arrays of
        the caller's own, into which those outputs are written. Of the runs that wait for a device,
        one with the highest `priority` goes next. With `keep_on_device`, an output that its device
        can keep is a `DeviceTensor`.
        """
        feeds = self._feed(inputs, lod)
        return gathered(self._model.run(feeds, bound(out), priority, keep_on_device), out)

    def empty(self, shape: Sequence[int], dtype: DTypeLike = np.float32) -> Array:
        """An array for an input or for `out`, in memory that the device reaches without staging."""
        if np.dtype(dtype) not in CODES:
            raise UsageError(f"no tensor has the type {np.dtype(dtype)}")
        return np.asarray(self._model.allocate(CODES[np.dtype(dtype)], list(shape)))

    async def run_async(
        self,
        inputs: Mapping[str, object],
        lod: Mapping[str, Lod] | None = None,
        *,
        out: Mapping[str, Array] | None = None,
        priority: int = 0,
    ) -> Outputs:
        """As `run`, for asyncio. Cancelling the task cancels the run.

        The arrays are not copied, so leave them as they are until it has ended.
        """
        from hexrun.awaiting import ended  # asyncio is slow to import.

        feeds = self._feed(inputs, lod)
        run = await ended(partial(_native.AsyncRun, self._model, feeds, bound(out), priority))
        return gathered(run.outputs(), out)

    def stream(self, states: Mapping[str, str]) -> Stream:
        """A stream that feeds inputs from outputs, as in {"past_key_values.*": "present.*"}."""
        if not isinstance(states, Mapping) or not all(
            isinstance(name, str) for pair in states.items() for name in pair
        ):
            raise UsageError("the states must be a dict from inputs' names to outputs' names")
        return Stream(self._model.stream(list(states.items())), self._rows, self._optional_rows)

    def explain(self, inputs: Mapping[str, object] | None = None) -> dict[str, Any]:
        """Where each node runs, and why: what `hexrun explain --json` prints.

        With inputs, it also predicts the partitions' times, for which it may run the model.
        """
        model = self._model
        text = model.explain() if inputs is None else model.predict(self._feed(inputs, None))
        report: dict[str, Any] = json.loads(text)
        return report
