"""An exception for each of the C API's statuses."""


class Error(Exception):
    """The base of all that Hexrun raises."""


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


def kind_of(status: int) -> type[Error]:
    kinds = {2: UsageError, 3: InvalidError, 4: UnsupportedError, 5: DeviceError}
    return {**kinds, 6: OutOfMemoryError, 7: TimeLimitError}.get(status, Error)
