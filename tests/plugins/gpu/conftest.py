import pytest

from support.devices import available_gpus


@pytest.fixture(params=["vulkan", "opencl"])
def gpu(request):
    if request.param not in available_gpus():
        pytest.skip(f"there is no {request.param} device")
    return request.param
