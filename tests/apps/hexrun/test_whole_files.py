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


def test_a_link_to_a_file_that_is_yet_to_be_made_stays_a_link(hexrun, tmp_path):
    (tmp_path / "out").mkdir()
    for name in ["0.npy", "outputs.json"]:
        (tmp_path / "out" / name).symlink_to(f"../kept-{name}")
    for _ in range(2):
        hexrun(*negations(hexrun, SMALL))
        assert all(path.is_symlink() for path in (tmp_path / "out").iterdir())
        assert np.array_equal(np.load(tmp_path / "kept-0.npy"), -SMALL)
        assert json.loads((tmp_path / "kept-outputs.json").read_bytes())[0]["file"] == "0.npy"


def test_stdout_is_written_where_it_stands(hexrun, tmp_path):
    options = negations(hexrun, SMALL)[:-2]
    command = [*EMULATOR, hexrun.program, "explain", *options, "--dot"]
    (tmp_path / "log").write_text("earlier\n")
    for output, code in [("/dev/stdout", 0), ("log", 2)]:
        with (tmp_path / "log").open("a") as log:
            assert subprocess.run([*command, output], cwd=tmp_path, stdout=log).returncode == code
    written = (tmp_path / "log").read_text()
    assert written.startswith("earlier\ndigraph")
    assert "Partition" in written


def test_a_replaced_file_keeps_its_mode_and_its_owner(hexrun, tmp_path):
    options = [*negations(hexrun, SMALL), "--trace", "t.json"]
    hexrun(*options)
    modes = {"out/0.npy": 0o600, "out/outputs.json": 0o640, "t.json": 0o777}
    owner = (1234, 5678) if os.getuid() == 0 else (os.getuid(), os.getgid())
    for name, mode in modes.items():
        os.chown(tmp_path / name, *owner)
        (tmp_path / name).chmod(mode)
    hexrun(*options)
    for name, mode in modes.items():
        facts = (tmp_path / name).stat()
        assert (facts.st_mode & 0o777, facts.st_uid, facts.st_gid) == (mode, *owner)


def test_a_read_only_file_is_not_replaced(hexrun, tmp_path):
    hexrun.obey_permissions()
    hexrun(*negations(hexrun, SMALL))
    (tmp_path / "out" / "0.npy").chmod(0o444)
    assert "Permission denied" in hexrun.fails(2, *negations(hexrun, 2 * SMALL))
    assert np.array_equal(np.load(tmp_path / "out" / "0.npy"), -SMALL)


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
