"""The device `gpu`, and what a list does with a software driver."""

import json

import pytest

from support.c_code import with_and_without_isolation
from support.command import normal
from support.deployments import save_config
from support.fake_gpus import devices_in, fake_gpus
from support.onnx_graph import Graph


@pytest.fixture
def model(hexrun):
    g = Graph()
    return g.save(hexrun, g.op("Neg", g.input(normal(4))))


def run(hexrun, *arguments):
    """Gives the devices that ran, and the notices."""
    result = hexrun(*arguments, "--json")
    return devices_in(json.loads(result.stdout)), result.stderr


def deployment(hexrun, **keys):
    config = save_config(hexrun.folder, {"name": "m", "path": "model.onnx", **keys})
    return ["--config", config, "--input", "in0.npy"]


@with_and_without_isolation
@pytest.mark.parametrize(
    ("alpha", "beta", "best"),
    [
        ("100", "200", "beta:0"),
        ("100 300", "200", "alpha:1"),
        ("software broken", "0", "beta:0"),
        ("0", "1", "beta:0"),
        ("5 5", "5", "alpha:0"),
    ],
)
def test_gpu_is_the_fastest_real_one_of_any_backend(hexrun, model, alpha, beta, best, isolation):
    gpus = fake_gpus(hexrun, alpha=alpha, beta=beta)
    report = hexrun.json("run", *model, *gpus, "--device", "gpu", *isolation)
    assert [(row["device"], row["isolated"]) for row in report["placement"]] == [
        (best, bool(isolation))
    ]
    assert [row["name"] for row in hexrun.json("devices", *gpus) if row["best_gpu"]] == [best]


def test_the_list_of_devices_shows_it(hexrun):
    gpus = fake_gpus(hexrun, alpha="0 300")
    speeds = {row["name"]: row["gflops"] for row in hexrun.json("devices", *gpus)}
    assert (speeds["alpha:0"], speeds["alpha:1"]) == (None, 300)
    rows = [line.split()[:2] for line in hexrun("devices", *gpus).stdout.splitlines()]
    assert ["alpha:1", "gpu"] in rows and ["alpha:0", "available"] in rows


def test_with_no_real_gpu_the_error_says_what_there_is(hexrun, model):
    assert "'gpu' found no GPU" in hexrun.fails(5, *model, *fake_gpus(hexrun), "--device", "gpu")
    gpus = fake_gpus(hexrun, alpha="software broken")
    message = hexrun.fails(5, *model, *gpus, "--device", "gpu")
    assert "no real GPU ('alpha:0' is a software driver; 'alpha:1' is not available: it" in message
    assert "no real GPU" in hexrun.fails(5, "conform", *gpus, "--device", "gpu")
    pinned = deployment(hexrun, pins={"operators": {"Neg": "gpu"}})
    assert "no real GPU" in hexrun.fails(5, *pinned, *gpus)


def test_a_mistyped_gpu_is_explained(hexrun, model):
    assert "takes no number" in hexrun.fails(5, *model, "--device", "gpu:0")
    assert "did you mean 'gpu'?" in hexrun.fails(5, *model, "--device", "gpus")


def test_a_backend_that_is_named_gpu_keeps_the_name(hexrun, model):
    gpus = fake_gpus(hexrun, alpha="900", gpu="1 2")
    verbose = ["--device-option", "gpu.verbose=1"]
    used, notices = run(hexrun, *model, *gpus, "--device", "gpu,alpha", *verbose)
    assert used == ["gpu:0"]
    assert "gpu:0 opens" in notices and "alpha" not in notices
    assert run(hexrun, *model, *gpus, "--device", "gpu:1")[0] == ["gpu:1"]
    assert not any(row["best_gpu"] for row in hexrun.json("devices", *gpus))


def test_gpu_in_a_deployment_s_pins_options_and_isolation(hexrun, model):
    gpus = fake_gpus(hexrun, alpha="100", beta="200")
    keys = {"pins": {"operators": {"Neg": "gpu"}}, "device_options": {"gpu": {"verbose": 1}}}
    used, notices = run(hexrun, *deployment(hexrun, **keys), *gpus)
    assert used == ["beta:0"] and "beta:0 opens" in notices
    for devices, isolated in [(["gpu"], True), (["beta"], True), (["alpha", "gpu"], False)]:
        report = hexrun.json("run", *deployment(hexrun, devices=devices, isolate=["gpu"]), *gpus)
        assert report["placement"][0]["isolated"] == isolated


def test_options_may_be_for_the_backend_that_did_not_win(hexrun, model):
    gpus = [*model, *fake_gpus(hexrun, alpha="100", beta="200"), "--device-option"]
    assert run(hexrun, *gpus, "alpha.verbose=1", "--device", "gpu") == (["beta:0"], "")
    assert "alpha:0 opens" in run(hexrun, *gpus, "gpu.verbose=1", "--device", "alpha")[1]
    assert "unknown option 'size'" in hexrun.fails(2, *gpus, "gpu.size=1", "--device", "gpu")
    for option, device in [("gpu.verbose=1", "cpu"), ("alpha.verbose=1", "beta")]:
        assert "none of this session's" in hexrun.fails(2, *gpus, option, "--device", device)


def test_verify_and_conform_take_gpu(hexrun, model):
    gpus = [*fake_gpus(hexrun, alpha="100", beta="200"), "--device", "gpu"]
    assert devices_in(hexrun.json("verify", *model, *gpus)) == ["beta:0"]
    report = hexrun.json("conform", *gpus, "--case", "neg-*", "--count", 2)
    assert (report["device"], report["passed"]) == ("beta:0", 2)


def test_auto_tries_the_highest_estimate_first_and_leaves_out_software(hexrun, model):
    gpus = [*fake_gpus(hexrun, alpha="100 software", beta="200"), "--device", "auto"]
    notices = run(hexrun, *model, *gpus, "--device-option", "gpu.verbose=1")[1]
    opened = [line.split()[1] for line in notices.splitlines() if line.endswith("opens")]
    assert opened == ["beta:0", "alpha:0"]


PASSED = "'alpha' has only a software driver, so the list passes over it; name 'alpha:0'"
EMULATED = "so this runs on the emulator 'alpha:0'"


@pytest.mark.parametrize(
    ("beta", "devices", "used", "notices"),
    [
        ("100", "alpha,cpu", "cpu", [PASSED]),
        ("100", "alpha,beta", "beta:0", [PASSED]),
        ("100", "alpha", "alpha:0", [EMULATED]),
        ("100", "alpha:0,cpu", "alpha:0", []),
        ("software 100", "beta,cpu", "beta:1", []),
        ("software", "alpha,beta", "alpha:0", [EMULATED, "the emulator 'beta:0'"]),
        ("software", "gpu,cpu", "cpu", ["'gpu' found no real GPU"]),
        ("software", "gpu,alpha", "alpha:0", ["so the list passes over it", EMULATED]),
    ],
)
def test_a_list_passes_over_a_software_driver(hexrun, model, beta, devices, used, notices):
    gpus = fake_gpus(hexrun, alpha="software", beta=beta)
    ran, printed = run(hexrun, *model, *gpus, "--device", devices, "--no-fallback")
    assert ran == [used]
    for line, wanted in zip(printed.splitlines(), notices, strict=True):
        assert wanted in line


@pytest.mark.parametrize("devices", ["alpha,cpu", "gpu,cpu"])
@pytest.mark.parametrize("option", ["alpha.verbose=1", "gpu.verbose=1"])
def test_what_is_passed_over_may_have_options_and_is_not_opened(hexrun, model, devices, option):
    gpus = fake_gpus(hexrun, alpha="software")
    used, notices = run(hexrun, *model, *gpus, "--device", devices, "--device-option", option)
    assert used == ["cpu"] and "opens" not in notices


def test_a_pin_still_reaches_a_software_driver(hexrun, model):
    keys = {"devices": ["alpha", "cpu"], "pins": {"operators": {"Neg": "alpha"}}}
    used, notices = run(hexrun, *deployment(hexrun, **keys), *fake_gpus(hexrun, alpha="software"))
    assert used == ["alpha:0"] and EMULATED in notices


def test_another_kind_of_emulator_stays_in_a_list(hexrun):
    g = Graph()
    model = g.save(hexrun, g.op("MatMul", g.input(normal(4, 8)), normal(8, 8)))
    gpus = fake_gpus(hexrun, alpha="software")
    assert run(hexrun, *model, *gpus, "--device", "alpha,xpu,cpu")[0][0].startswith("xpu:")
