"""An output that has stayed on its device."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from hexrun import _native

DLPACK_CPU = (1, 0)


class DeviceTensor:
    """It can be an input of any session, and that device then needs no copy of it.

    NumPy reads it as an array. DLPack lends it where it lies if the backend allows that, and
    otherwise lends a copy in the host's memory. Do not write to what is lent.
    """

    def __init__(self, kept: _native.Kept) -> None:
        self._kept = kept
        self.device = kept.device()
        self.shape = tuple(kept.shape())
        self.dtype = np.dtype(_native.formats[kept.dtype()])

    def numpy(self) -> NDArray[Any]:
        """A copy in the host's memory."""
        array = np.empty(self.shape, self.dtype)
        self._kept.read(array.data)
        return array

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError(f"a tensor on '{self.device}' cannot be an array without a copy")
        return np.asarray(self.numpy(), dtype)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._kept.dlpack_device() or DLPACK_CPU

    def __dlpack__(
        self,
        *,
        stream: object = None,  # The run has ended, so there is nothing to wait for.
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        home = self._kept.dlpack_device()
        if home is not None and dl_device in (None, home) and not copy:
            return self._kept.dlpack()
        if copy is False or (dl_device or self.__dlpack_device__()) != DLPACK_CPU:
            raise BufferError(f"a tensor on '{self.device}' can be copied only to the host")
        return self.numpy().__dlpack__()

    def __repr__(self) -> str:
        return f"DeviceTensor({self.device!r}, {self.dtype}, {self.shape})"
