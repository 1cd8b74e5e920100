"""Measures `conform` by the faults that it catches. `./dev full faults` runs this."""

import json
import os
import subprocess

import pytest

from sdk.planted_faults import FAULTS, build_with_faults

pytestmark = pytest.mark.skipif(
    "HEXRUN_PLANT_FAULTS" not in os.environ, reason="'./dev full faults' runs this"
)


@pytest.fixture(scope="module")
def plugins(tmp_path_factory):
    return build_with_faults(tmp_path_factory.mktemp("planted"))


def count_failures(hexrun, plugins, device, cases, number=-1):
    command = [hexrun.program, "conform", "--json", "--plugin", plugins[device], "--device", device]
    environment = hexrun.environment | {"PLANTED": str(number)}
    result = subprocess.run([*command, "--case", cases], env=environment, capture_output=True)
    return json.loads(result.stdout)["failed"] if result.stdout else 0


def test_the_backends_conform_until_a_fault_acts(hexrun, plugins):
    for device, plugin in plugins.items():
        assert hexrun.json("conform", "--plugin", plugin, "--device", device)["passed"] > 100


def test_conform_catches_38_of_the_40(hexrun, plugins):
    assert len({fault.kind for fault in FAULTS}) == 40
    missed = []
    for number, (kind, device, cases, _) in enumerate(FAULTS):
        tries = (count_failures(hexrun, plugins, device, one, number) for one in {cases: 0, "*": 0})
        failures = next(filter(None, tries), 0)
        print(f"{failures:4} cases fail where {kind}", flush=True)
        missed += [] if failures else [kind]
    assert len(missed) <= 2, missed
