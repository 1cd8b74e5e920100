"""Prints the lines of text in a picture. Other options, such as --draw, go to `hexrun`."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from huggingface_hub import hf_hub_download

FILES = ["inference.yml", "inference.json", "inference.pdiparams"]


def download(kind: str) -> str:
    name = f"PaddlePaddle/PP-OCRv5_mobile_{kind}"
    try:
        paths = [Path(hf_hub_download(name, file)) for file in FILES]
    except Exception as error:  # The hub's client has no one base for its errors.
        sys.exit(f"Cannot download {name}; name a model with --{kind}.\n{error}")
    return str(paths[0].parent)


def main() -> int:
    parser = argparse.ArgumentParser("./dev demo ocr", description=__doc__, allow_abbrev=False)
    parser.add_argument("--hexrun", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--det", metavar="MODEL", help="finds text (PP-OCRv5's mobile one)")
    parser.add_argument("--rec", metavar="MODEL", help="reads a line (PP-OCRv5's mobile one)")
    parser.add_argument("--dictionary", metavar="FILE", help="if the second has none with it")
    parser.add_argument("picture")
    options, others = parser.parse_known_args()
    models = ["--model", options.det or download("det"), "--then", options.rec or download("rec")]
    words = ["--labels", options.dictionary] if options.dictionary else []
    with tempfile.TemporaryDirectory() as folder:
        config = ["--config", f"{folder}/ocr.json"]
        init = [options.hexrun, "init", "--task", "regions,text", *models, *words, *config]
        run = [options.hexrun, *config, "--input", options.picture, *others]
        return subprocess.call(init, stdout=subprocess.DEVNULL) or subprocess.call(run)


if __name__ == "__main__":
    sys.exit(main())
