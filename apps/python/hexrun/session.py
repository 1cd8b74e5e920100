"""One model, from arrays to arrays."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from hexrun import _native
from hexrun.tensors import Feeder, Lod, Outputs, Port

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
        self._feed = Feeder(described["inputs"], described["optional_inputs"])
        self.inputs = [Port.from_row(*row) for row in described["inputs"]]
        self.optional_inputs = [Port.from_row(*row) for row in described["optional_inputs"]]
        self.outputs = [Port.from_row(*row) for row in described["outputs"]]
        return self

    def run(self, inputs: Mapping[str, object], lod: Mapping[str, Lod] | None = None) -> Outputs:
        """Takes NumPy arrays, lists, or anything with `__dlpack__` whose memory is the host's.

        `lod` gives the offsets of ragged inputs, as in {"words": [[0, 2, 5]]}.
        """
        outputs = Outputs()
        outputs.lod = {}
        results = self._model.run(self._feed(inputs, lod))
        for port, (tensor, offsets) in zip(self.outputs, results, strict=True):
            outputs[port.name] = np.asarray(tensor)
            if offsets:
                outputs.lod[port.name] = offsets
        return outputs

    def explain(self) -> dict[str, Any]:
        """Where each node runs, and why: what `hexrun explain --json` prints."""
        report: dict[str, Any] = json.loads(self._model.explain())
        return report
