"""Puts the demo's model, labels and photo in a folder, downloading whatever is not there yet."""

import argparse
import json
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path

from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

from resnet import write_resnet50


def model() -> bytes:
    weights = load_file(hf_hub_download("timm/resnet50.a1_in1k", "model.safetensors"))
    return write_resnet50(weights)


def labels() -> bytes:
    config = Path(hf_hub_download("microsoft/resnet-50", "config.json"))
    names = json.loads(config.read_bytes())["id2label"]
    return "".join(f"{names[str(index)]}\n" for index in range(len(names))).encode()


def cat() -> bytes:
    """Chelsea the cat, from scikit-image's sample data (CC0)."""
    with tempfile.TemporaryDirectory() as folder:
        options = ["--quiet", "--no-deps", "--only-binary=:all:", "--dest", folder]
        subprocess.run(
            [sys.executable, "-m", "pip", "download", *options, "scikit-image==0.25.2"], check=True
        )
        with zipfile.ZipFile(next(Path(folder).glob("*.whl"))) as wheel:
            return wheel.read("skimage/data/chelsea.png")


FILES: dict[str, Callable[[], bytes]] = {
    "resnet50.onnx": model,
    "labels.txt": labels,
    "cat.png": cat,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder: Path = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    for name, make in FILES.items():
        if not (folder / name).exists():
            print(f"Fetching {folder / name}", file=sys.stderr)
            # Renamed only once it is whole, so that an interrupted run leaves nothing to trust.
            draft = folder / f"{name}.part"
            draft.write_bytes(make())
            draft.rename(folder / name)


if __name__ == "__main__":
    main()
