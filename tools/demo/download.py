"""Puts a demo's files in a folder, downloading whatever is not there yet."""

import argparse
import json
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

from resnet import write_resnet50
from smollm2 import write_smollm2
from transformer import Weights
from whisper import write_decoder, write_encoder

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
WHISPER = "openai/whisper-tiny"


def model() -> bytes:
    weights = load_file(hf_hub_download("timm/resnet50.a1_in1k", "model.safetensors"))
    return write_resnet50(weights)


def labels() -> bytes:
    names = json.loads(published("microsoft/resnet-50", "config.json"))["id2label"]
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


def published(name: str, file: str) -> bytes:
    return Path(hf_hub_download(name, file)).read_bytes()


def converted(name: str, write: Callable[[Weights, dict[str, Any]], bytes]) -> bytes:
    config = json.loads(published(name, "config.json"))
    return write(load_file(hf_hub_download(name, "model.safetensors")), config)


FILES: dict[str, dict[str, Callable[[], bytes]]] = {
    "classify": {"resnet50.onnx": model, "labels.txt": labels, "cat.png": cat},
    "chat": {
        "model.onnx": partial(converted, SMOLLM2, write_smollm2),
        "tokenizer.json": partial(published, SMOLLM2, "tokenizer.json"),
    },
    "transcribe": {
        "encoder.onnx": partial(converted, WHISPER, write_encoder),
        "decoder.onnx": partial(converted, WHISPER, write_decoder),
        "tokenizer.json": partial(published, WHISPER, "tokenizer.json"),
    },
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--demo", choices=FILES, default="classify")
    options = parser.parse_args()
    folder: Path = options.folder
    folder.mkdir(parents=True, exist_ok=True)
    for name, make in FILES[options.demo].items():
        if not (folder / name).exists():
            print(f"Fetching {folder / name}", file=sys.stderr)
            # Renamed only once it is whole, so that an interrupted run leaves nothing to trust.
            draft = folder / f"{name}.part"
            draft.write_bytes(make())
            draft.rename(folder / name)


if __name__ == "__main__":
    main()
