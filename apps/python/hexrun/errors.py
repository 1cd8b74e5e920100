"""An exception for each of the C API's statuses."""


class Error(Exception):
    """The base of all that Hexrun raises.

    The attributes are the parts of the failure, so that no program has to parse the message. A part
    that does not apply, or is not known, is None.
    """

    def __init__(
        self,
        message: str = "",
        *,
        reason: str | None = None,
        file: str | None = None,
        input: str | None = None,
        device: str | None = None,
        node: str | None = None,
        op: str | None = None,
    ) -> None:
        super().__init__(message)
        self.reason = reason or message  # The cause alone, without its place.
        self.file = file  # The model's file that could not be loaded.
        self.input = input  # The model's input that was refused.
        self.device = device  # The device that was working.
        self.node = node  # The node, by the model's name for it.
        self.op = op  # That node's operator.


class UsageError(Error, ValueError):
    """An option or a deployment is wrong."""


class InvalidError(Error, ValueError):
    """A model or an input is wrong."""


class UnsupportedError(Error, NotImplementedError):
    """The model is valid, but needs something that no plugin has."""


class DeviceError(Error, RuntimeError):
    """A device is missing, or has failed."""


class OutOfMemoryError(Error, MemoryError):
    """Memory has run out, or the limit on it is reached."""


class TimeLimitError(Error, TimeoutError):
    """A run has taken longer than its `timeout`."""


def input_error(name: str, reason: str) -> InvalidError:
    return InvalidError(f"input '{name}': {reason}", reason=reason, input=name)


def kind_of(status: int) -> type[Error]:
    """The class for an `hxr_status`."""
    kinds = {2: UsageError, 3: InvalidError, 4: UnsupportedError, 5: DeviceError}
    return {**kinds, 6: OutOfMemoryError, 7: TimeLimitError}.get(status, Error)
