import pytest

from support.devices import GPUS, require_device


@pytest.fixture(params=GPUS)
def gpu(request):
    """A GPU backend's name. The test fails if the backend was built but does not open."""
    require_device(request.param)
    return request.param
