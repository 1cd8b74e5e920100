"""Runs ONNX and PaddlePaddle models, and deployment files, on whatever hardware there is."""

from hexrun import _native
from hexrun.deployment import Deployment
from hexrun.device_tensor import DeviceTensor
from hexrun.errors import (
    DeviceError,
    Error,
    InvalidError,
    OutOfMemoryError,
    TimeLimitError,
    UnsupportedError,
    UsageError,
)
from hexrun.session import Session, compile, devices
from hexrun.stream import Stream
from hexrun.tensors import Outputs, Port

__version__ = _native.version
__all__ = [
    "Deployment",
    "DeviceError",
    "DeviceTensor",
    "Error",
    "InvalidError",
    "OutOfMemoryError",
    "Outputs",
    "Port",
    "Session",
    "Stream",
    "TimeLimitError",
    "UnsupportedError",
    "UsageError",
    "compile",
    "devices",
]
