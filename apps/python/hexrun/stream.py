"""A recurrent model that runs step by step, and keeps its states."""

import operator
from collections.abc import Mapping
from typing import Any

from hexrun import _native
from hexrun.errors import InvalidError, UsageError
from hexrun.tensors import Array, Feeder, Lod, Outputs, Port, bound, converted, gathered


class Stream:
    """Made by `Session.stream`. Each step feeds the model the states that the last one made.

    It serves one thread at a time, and a call that fails leaves it as it was.
    """

    inputs: list[Port]  # Those that are not states.

    def __init__(self, native: _native.Stream, rows: list[Any], optional_rows: list[Any]) -> None:
        others = set(native.input_names())
        fed = [row for row in rows if row[0] in others]
        self._native = native
        self._rows = rows, optional_rows
        self._state_codes = {name: code for name, code, _ in rows if name not in others}
        self._feed = Feeder(fed, optional_rows)
        self.inputs = [Port.from_row(*row) for row in fed]

    def run(
        self,
        inputs: Mapping[str, object],
        lod: Mapping[str, Lod] | None = None,
        *,
        out: Mapping[str, Array] | None = None,
    ) -> Outputs:
        """As `Session.run`, but neither the inputs nor the outputs have the states."""
        for name in inputs if isinstance(inputs, Mapping) else ():
            if name in self._state_codes:
                message = f"the input '{name}' is a state of the stream; give it with set_states"
                raise InvalidError(message, input=name)
        return gathered(self._native.run(self._feed(inputs, lod), bound(out), 0, False), out)

    @property
    def length(self) -> int:
        """How far the states have grown, such as the number of tokens in a KV cache."""
        return self._native.length()

    def cut(self, length: int) -> None:
        """Forgets all but the first `length` places. Every state must be one that grows."""
        length = operator.index(length)
        if length.bit_length() > 63:
            raise UsageError(f"a stream of length {self.length} cannot be cut to {length}")
        self._native.cut(length)

    def reset(self) -> None:
        """Forgets every state, so that the next run is a first one."""
        self._native.reset()

    def copy(self) -> "Stream":
        """Another stream, which goes on from the same states."""
        return Stream(self._native.copy(), *self._rows)

    __copy__ = copy

    def states(self) -> Outputs:
        """Copies of the states that have a value, under their inputs' names."""
        return gathered(self._native.states(), None)

    def set_states(self, states: Mapping[str, object]) -> None:
        """Copies values into some states, which are named by their inputs."""
        codes = self._state_codes
        for name in states:
            if name not in codes:
                raise UsageError(f"the stream has no state '{name}'")
        self._native.set_states(
            {
                name: (converted(value, name, codes[name]), codes[name], ())
                for name, value in states.items()
            }
        )
