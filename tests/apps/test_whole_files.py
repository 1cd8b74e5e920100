"""Output files and cache entries appear whole or not at all.

A limit on a file's size stands for the full disk: the write that passes it is cut short, and then
either fails, or kills the process with SIGXFSZ.
"""

import json
import os
import resource
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from support.command import EMULATOR, normal
from support.devices import available_gpus
from support.onnx_graph import Graph

SMALL, LARGE = normal(4), normal(100_000)


def negations(hexrun, *arrays):
    g = Graph()
    return [*g.save(hexrun, *(g.op("Neg", g.input(one)) for one in arrays)), "--output-dir", "out"]


def cut_short(hexrun, options, size, is_killed):
    def limit():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if is_killed else signal.SIG_IGN)

    command = [*EMULATOR, hexrun.program, *options]
    return subprocess.run(
        command, cwd=hexrun.folder, preexec_fn=limit, capture_output=True, text=True
    )


@pytest.mark.parametrize("is_killed", [False, True], ids=["full", "killed"])
def test_an_output_keeps_its_old_contents_and_the_list_goes(hexrun, is_killed):
    out = hexrun.folder / "out"
    hexrun(*negations(hexrun, SMALL, SMALL))
    result = cut_short(hexrun, negations(hexrun, 2 * SMALL, LARGE), LARGE.nbytes // 2, is_killed)
    assert result.returncode == (-signal.SIGXFSZ if is_killed else 2)
    assert is_killed or "cannot write 'out/1.npy': File too large" in result.stderr
    assert np.array_equal(np.load(out / "0.npy"), -2 * SMALL)
    assert np.array_equal(np.load(out / "1.npy"), -SMALL)
    left = [path.name for path in out.iterdir() if not (is_killed and path.name[0] == ".")]
    assert sorted(left) == ["0.npy", "1.npy"]


def test_a_link_or_a_pipe_is_written_through(hexrun):
    options = negations(hexrun, SMALL)[:-2]
    (hexrun.folder / "kept.json").touch()
    (hexrun.folder / "link.json").symlink_to("kept.json")
    hexrun(*options, "--trace", "link.json")
    assert (hexrun.folder / "link.json").is_symlink()
    assert json.loads((hexrun.folder / "kept.json").read_bytes())["traceEvents"]

    os.mkfifo(pipe := hexrun.folder / "pipe")
    with ThreadPoolExecutor() as pool:
        run = pool.submit(hexrun, *options, "--trace", pipe)
        assert json.loads(pipe.read_bytes())["traceEvents"]
        run.result()
    assert pipe.is_fifo()


def test_a_full_device_is_an_error(hexrun):
    message = hexrun.fails(2, *negations(hexrun, SMALL), "--trace", "/dev/full")
    assert "No space left on device" in message


@pytest.fixture
def caching(hexrun):
    if "vulkan" not in available_gpus():
        pytest.skip("there is no Vulkan device")
    hexrun.environment["MESA_SHADER_CACHE_DISABLE"] = "true"
    return [*negations(hexrun, SMALL)[:-2], "--device", "vulkan", "--cache-dir", "cache"]


def entries(hexrun):
    return {path.name: path.read_bytes() for path in (hexrun.folder / "cache").glob("[!.]*")}


@pytest.mark.parametrize("is_killed", [False, True], ids=["full", "killed"])
def test_no_part_of_a_cache_entry_appears(hexrun, caching, is_killed):
    result = cut_short(hexrun, caching, 40, is_killed)
    assert result.returncode == (-signal.SIGXFSZ if is_killed else 0)
    assert is_killed or result.stderr.count("cannot write to the cache") == 1
    assert not entries(hexrun)
    hexrun(*caching)
    assert entries(hexrun)


def test_processes_share_a_cache(hexrun, caching):
    hexrun(*caching)
    alone = entries(hexrun)
    (hexrun.folder / "cache").rename(hexrun.folder / "earlier")
    np.save(hexrun.folder / "wanted.npy", -SMALL)
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda _: hexrun(*caching, "--expect", "wanted.npy"), range(6)))
    assert entries(hexrun) == alone
    assert len(list((hexrun.folder / "cache").iterdir())) == len(alone)
