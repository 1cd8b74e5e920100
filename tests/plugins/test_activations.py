"""Every backend has decided about every activation of the SDK's table, and computes it rightly.

Nothing here names an activation, so adding one to the table does not change this file.
"""

import re

import pytest

from support.command import ROOT
from support.devices import require_device

TABLE = (ROOT / "sdk/include/hexrun/base/activations.hpp").read_text()
ENUMERATORS = re.findall(
    r"^  (k\w+),", re.search(r"enum class .*?};", TABLE, re.DOTALL)[0], re.MULTILINE
)
NAMES = dict(re.findall(r'{ActivationKind::(k\w+),\s+"(\w+)"', TABLE))

# These take every activation, whole or by its lowering. The accelerators may decline one.
GENERAL_DEVICES = ["cpu", "vulkan", "opencl"]
ACCELERATORS = ["xpu:emu", "fpga:sim"]


def cases_by_file(folder):
    """Returns the enumerators that are cases of a switch, for each file that has any."""
    found = {}
    for path in (ROOT / folder).rglob("*"):
        if path.suffix not in {".cpp", ".hpp", ".glsl"}:
            continue
        source = path.read_text()
        cases = set(re.findall(r"\bcase (?:\w+::)*(k\w+):", source)) & set(ENUMERATORS)
        if cases and "ActivationKind" in source:
            found[path.name] = cases
    return found


def test_every_enumerator_has_a_row():
    assert ENUMERATORS
    assert list(NAMES) == ENUMERATORS


def test_base_defines_every_activation(hexrun):
    kinds = {row["name"]: row["kind"] for row in hexrun.json("ops") if row["domain"] == "base"}
    for name in NAMES.values():
        assert kinds.get(name) in {"primitive", "composite"}, name


@pytest.mark.parametrize("backend", ["cpu", "gpu", "xpu", "fpga"])
def test_one_file_of_a_backend_decides_about_every_activation(backend):
    found = cases_by_file(f"plugins/backends/{backend}")
    # Another enum may share a few names, as the gates of a recurrent cell do.
    nearest = max(found, key=lambda name: len(found[name]))
    forgotten = set(ENUMERATORS) - found[nearest]
    assert not forgotten, f"{nearest} must compute these, or say that it cannot"
    assert [name for name, cases in found.items() if cases == set(ENUMERATORS)] == [nearest]


@pytest.mark.parametrize("device", GENERAL_DEVICES + ACCELERATORS)
def test_a_device_agrees_with_the_reference_or_declines(hexrun, device):
    if device != "cpu":
        require_device(device)
    names = set(NAMES.values())
    if device in ACCELERATORS:
        backend = device.split(":")[0]
        names &= {row["name"] for row in hexrun.json("ops") if backend in row["backends"]}
        assert names
    patterns = [word for name in sorted(names) for word in ("--case", f"{name}-*")]
    patterns += ["--case", "conv-*"]  # `conform` fails if a device declines every case.
    cases = hexrun.json("conform", "--device", device, "--count", 2, *patterns)["cases"]
    allowed = {"passed"} if device in GENERAL_DEVICES else {"passed", "declined"}
    for name in names:
        results = {row["result"] for row in cases if row["op"] == name}
        assert results, f"conform has no case of {name}"
        assert results <= allowed, name
