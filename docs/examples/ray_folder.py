"""Runs a deployment over a folder on a Ray cluster, and writes a line of JSON for each file.

Every node needs the `hexrun` package, and the deployment and the folder at the same paths.
"""

import argparse
import json
import os
from pathlib import Path
from typing import Any

import ray

import hexrun


class Answerer:
    """A Ray actor that loads the deployment once, and then turns each file into a line of JSON."""

    def __init__(self, config: Path) -> None:
        self.deployment = hexrun.Deployment(config)

    def __call__(self, row: dict[str, Any]) -> dict[str, str]:
        try:
            answer = self.deployment.run(row["bytes"])
        except hexrun.InvalidError as error:
            answer = {"error": str(error)}
        return {"line": json.dumps({"input": row["path"], **answer})}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--actors", type=int, default=1)
    options = parser.parse_args()
    files = ray.data.read_binary_files(os.fspath(options.folder.resolve()), include_paths=True)
    answers = files.map(
        Answerer,
        fn_constructor_args=[options.config.resolve()],
        compute=ray.data.ActorPoolStrategy(size=options.actors),
    )
    with options.output.open("w", encoding="utf-8") as output:
        output.writelines(f"{row['line']}\n" for row in answers.iter_rows())


if __name__ == "__main__":
    main()
