"""One model, from arrays to arrays."""

import json
import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

from hexrun import _native
from hexrun.errors import UsageError
from hexrun.stream import Stream
from hexrun.tensors import Array, Feeder, Lod, Outputs, Port, bound, gathered

FilePath: TypeAlias = str | os.PathLike[str]


def devices() -> list[dict[str, Any]]:
    """What `hexrun devices --json` lists."""
    found: list[dict[str, Any]] = json.loads(_native.devices())
    return found


class Session:
    """A model that is ready to run. Any number of threads may run it at once.

    The options mean what the keys of the same names do in a deployment file.
    """

    inputs: list[Port]
    optional_inputs: list[Port]  # Those that have a default.
    outputs: list[Port]

    def __init__(
        self,
        model: FilePath,
        device: str | Sequence[str] = "cpu",
        *,
        params: FilePath | None = None,
        threads: int | None = None,
        precision: str | None = None,
        calibration: FilePath | None = None,
        device_options: Mapping[str, Mapping[str, str | int]] | None = None,
        pins: Mapping[str, Mapping[str, str]] | None = None,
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
        keys = {key: value for key, value in locals().items() if value is not None}
        del keys["self"]
        names = device.split(",") if isinstance(device, str) else device
        keys["devices"] = [name.strip() for name in names]
        keys["path"] = model
        keys["plugins"] = {"files": plugins}
        for renamed in ["device", "model"]:
            keys.pop(renamed, None)
        self._adopt(_native.DeployedModel(json.dumps(keys, default=os.fspath)))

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
    ) -> Outputs:
        """Takes NumPy arrays, lists, or anything with `__dlpack__` whose memory is the host's.

        `lod` gives the offsets of ragged inputs, as in {"words": [[0, 2, 5]]}. `out` has arrays of
        the caller's own, into which those outputs are written. Of the runs that wait for a device,
        one with the highest `priority` goes next.
        """
        return gathered(self._model.run(self._feed(inputs, lod), bound(out), priority), out)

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
