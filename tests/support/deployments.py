"""Small deployments whose answers can be worked out by eye, and a running server."""

import contextlib
import http.client
import json
import subprocess

import numpy as np
import pytest
from PIL import Image

from support.command import BUILD, EMULATOR, normal, validate
from support.onnx_graph import Graph

ANY_PICTURE = normal(1, 3, 2, 2)
LINES = ["红G B", "G红"]


def save_model(folder, name, graph, *outputs):
    (folder / name).write_bytes(graph.proto(*outputs).SerializeToString())
    return name


def save_config(folder, *models, name="d.json", **top):
    config = {"format": "hexrun-deployment", "version": 1, **top, "models": list(models)}
    (folder / name).write_text(json.dumps(config, indent=2, ensure_ascii=False), encoding="utf-8")
    return name


def answer_of(hexrun, picture, *options, config="d.json"):
    printed = hexrun("--config", config, "--input", picture, "--json", *options).stdout
    return validate(json.loads(printed), "answer")


def bar_reader(folder, **top):
    """OCR of a script whose letters are red, green and blue bars. page.png reads as LINES."""
    g = Graph(13)
    palest = g.op("ReduceMin", g.input(ANY_PICTURE), axes=[1])
    save_model(folder, "find.onnx", g, g.op("Sub", np.float32(1), palest))

    g = Graph(13)
    columns = g.op(
        "Transpose", g.op("ReduceMean", g.input(ANY_PICTURE), axes=[2], keepdims=0), perm=[0, 2, 1]
    )
    # The blank wins unless one colour stands out. The space never does.
    weights = np.pad(np.float32(np.eye(3) * 60 - 30), [(0, 0), (1, 1)])
    save_model(
        folder,
        "read.onnx",
        g,
        g.op("Add", g.op("MatMul", columns, weights), np.float32([9, 0, 0, 0, 0])),
    )

    (folder / "letters.txt").write_text("红\nG\nB\n", encoding="utf-8")
    page = np.full((64, 160, 3), 255, np.uint8)
    for top_row, left, colours in [(10, 10, [0, 1]), (8, 100, [2]), (40, 20, [1, 0])]:
        for place, colour in enumerate(colours):
            page[top_row : top_row + 10, left + 20 * place :][:, :20] = np.eye(3)[colour] * 255
    Image.fromarray(page).save(folder / "page.png")
    return save_config(
        folder,
        {"name": "find", "path": "find.onnx", "after": {"regions": {"unclip": 0}}},
        {
            "name": "read",
            "path": "read.onnx",
            "each": "find",
            "after": {"text": {"dictionary": "letters.txt"}},
        },
        **top,
    )


def doubler(folder):
    """Of f32[?,?] 'x' and i64[?] 'n', it gives x + x as 'add0' and -n as 'neg1'."""
    g = Graph()
    x, n = g.input(normal(1, 1), "x"), g.input(np.int64([0]), "n")
    return save_model(folder, "twice.onnx", g, g.op("Add", x, x), g.op("Neg", n))


needs_server = pytest.mark.skipif(
    not (BUILD / "apps" / "hexrun" / "hexrun-serve.so").exists(), reason="the build has no server"
)


class Server:
    def __init__(self, process):
        self.process = process
        announced = next(line for line in process.stderr if " at http://" in line)
        self.address = announced.split("http://")[1].strip()

    def connect(self):
        return http.client.HTTPConnection(self.address, timeout=120)

    def ask(self, path, body=None, headers=None, status=200):
        """Returns the response's JSON, and keeps what follows it as `binary`."""
        with contextlib.closing(self.connect()) as connection:
            encoded = json.dumps(body) if isinstance(body, dict) else body
            connection.request("GET" if body is None else "POST", path, encoded, headers or {})
            response = connection.getresponse()
            content = response.read()
        assert response.status == status, content
        if response.headers["Content-Type"].startswith("text/"):
            return content.decode()
        length = int(response.headers.get("Inference-Header-Content-Length", len(content)))
        self.binary = content[length:]
        return json.loads(content[:length])


@contextlib.contextmanager
def serving(hexrun, *options):
    command = [*EMULATOR, hexrun.program, "serve", "--port", "0", *map(str, options)]
    with subprocess.Popen(command, cwd=hexrun.folder, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield Server(process)
        finally:
            process.terminate()
            process.stderr.close()  # As when a log's reader goes first.
    assert process.returncode == 0
