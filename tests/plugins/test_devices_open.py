"""A backend that was built must open a device: a software driver, an emulator or a simulator."""

import pytest

from support.command import BUILD
from support.devices import cpu, require_device

BUILT = sorted(path.stem.removeprefix("backend-") for path in BUILD.glob("plugins/backend-*.so"))


@pytest.mark.parametrize("backend", BUILT)
def test_a_backend_opens(backend):
    if backend == "arm" and cpu()["name"] != "arm":
        pytest.skip("on another architecture, this plugin only says how to try it")
    require_device(backend)
