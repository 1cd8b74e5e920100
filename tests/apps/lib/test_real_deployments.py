"""Trained models on real pictures, from the folder `shared` beside the project."""

import shutil
import subprocess
import sys

import onnx
import pytest

from support.command import BUILD, EMULATOR, ROOT
from support.deployments import answer_of, serving
from support.devices import available_gpus

SHARED = ROOT.parent / "shared"
INVOICE = SHARED / "pictures" / "invoice.png"

pytestmark = [
    pytest.mark.skipif(not SHARED.exists(), reason="there is no ../shared"),
    pytest.mark.skipif(bool(EMULATOR), reason="too slow under an emulator"),
]


def zoo(name):
    return subprocess.check_output([SHARED / "zoo", name], text=True).strip()


@pytest.mark.parametrize("device", ["cpu", "vulkan"])
def test_the_example_reads_an_invoice_from_each_interface(hexrun, tmp_path, device):
    if device not in {"cpu", *available_gpus()}:
        pytest.skip(f"there is no {device} device")
    (tmp_path / "models").mkdir()
    for kind in ["det", "rec"]:
        shutil.copy(zoo(f"ocr-{kind}"), tmp_path / "models" / kind)
    metadata = {row.key: row.value for row in onnx.load(zoo("ocr-rec")).metadata_props}
    (tmp_path / "models" / "dictionary.txt").write_bytes(metadata["character"].encode())
    example = (ROOT / "docs/examples" / "ocr.json").read_bytes()
    (tmp_path / "d.json").write_bytes(
        example.replace(b'["cpu"]', f'["{device}"], "fallback": false'.encode())
    )
    lines = INVOICE.with_suffix(".txt").read_text().splitlines()

    assert answer_of(hexrun, INVOICE)["lines"] == lines
    with serving(hexrun, "--config", "d.json") as server:
        assert server.ask("/answer", INVOICE.read_bytes())["lines"] == lines
    sys.path.insert(0, str(BUILD / "apps" / "python"))
    package = pytest.importorskip("hexrun", reason="the build has no Python package")
    assert package.Deployment(tmp_path / "d.json").run(INVOICE)["lines"] == lines


def test_init_writes_a_working_reader(hexrun):
    hexrun("init", "--model", zoo("ocr-det"), "--then", zoo("ocr-rec"), "--config", "d.json")
    assert (
        answer_of(hexrun, INVOICE)["lines"] == INVOICE.with_suffix(".txt").read_text().splitlines()
    )


def test_init_writes_a_working_face_detector(hexrun):
    hexrun("init", "--model", SHARED / "models" / "blazeface-1000e", "--config", "d.json")
    (face,) = answer_of(hexrun, SHARED / "pictures" / "astronaut.png")["results"]["detect"]
    left, top, right, bottom = face["box"]
    assert face["label"] == "face"
    assert 150 < left < 205 < 250 < right < 300  # Her eyes are at (205, 101) and (247, 103).
    assert 40 < top < 100 < 150 < bottom < 200
