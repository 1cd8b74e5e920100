"""A folder job goes on past whatever it cannot read or write, and reports it."""

import json
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from support.command import EMULATOR, validate
from support.deployments import LINES, bar_reader


@pytest.fixture
def job(hexrun, tmp_path):
    """The options of a job on the folder `in`, which holds the pages a.png and z.png."""
    config = bar_reader(tmp_path)
    add_pages(tmp_path, "in/a.png", "in/z.png")
    return ["--config", config, "--input", "in"]


def add_pages(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(folder / "page.png", folder / name)


def outcomes(printed):
    answers = [validate(json.loads(line), "answer") for line in printed.splitlines()]
    return {one["input"]: one.get("error", one.get("lines")) for one in answers}


def test_what_cannot_be_read_gets_a_line(hexrun, tmp_path, job):
    hexrun.obey_permissions()
    add_pages(tmp_path, "in/closed.png")
    (tmp_path / "in" / "closed.png").chmod(0)
    (tmp_path / "in" / "lost+found").mkdir(mode=0)
    result = hexrun(*job, code=3)
    (tmp_path / "in" / "lost+found").rmdir()
    found = outcomes(result.stdout)
    assert found.pop("in/a.png") == found.pop("in/z.png") == LINES
    assert list(found) == ["in/closed.png", "in/lost+found"]
    assert all("Permission denied" in error for error in found.values())


def test_what_is_no_picture_gets_a_line(hexrun, tmp_path, job):
    os.mkfifo(tmp_path / "in" / "pipe")
    for name, target in [("gone", "nowhere"), ("knot", "knot"), ("zeros", "/dev/zero")]:
        (tmp_path / "in" / name).symlink_to(target)
    np.save(tmp_path / "in" / "tensor.npy", np.float32([1]))
    result = hexrun(*job, code=3)
    found = outcomes(result.stdout)
    assert found["in/a.png"] == found["in/z.png"] == LINES
    assert "a pipe" in found["in/pipe"]
    assert "a device" in found["in/zeros"]
    assert "No such file" in found["in/gone"]
    assert "symbolic links" in found["in/knot"]
    assert "takes pictures" in found["in/tensor.npy"]
    assert "5 of 7 files failed" in result.stderr


def test_linked_folders_are_read_once(hexrun, tmp_path, job):
    add_pages(tmp_path, "apart/b.png", "in/own/c.png")
    links = {"in/linked": "../apart", "apart/back": "../in", "in/alias": "own", "in/up": ".."}
    for name, target in links.items():
        (tmp_path / name).symlink_to(target)
    result = hexrun(*job)
    assert list(outcomes(result.stdout).items()) == [
        (name, LINES) for name in ["in/a.png", "in/linked/b.png", "in/own/c.png", "in/z.png"]
    ]
    assert all(name in result.stderr for name in ["in/linked/back", "in/alias", "in/up"])


@pytest.mark.parametrize("command", [["run"], ["bench", "--model", "find"]])
def test_a_video_is_refused_by_its_start(hexrun, tmp_path, job, command):
    """It comes through a pipe, which shows how much of it was taken."""
    os.mkfifo(pipe := tmp_path / "film.mp4")
    with ThreadPoolExecutor() as pool:
        run = pool.submit(hexrun, *command, *job[:2], "--input", pipe, code=3)
        with pytest.raises(BrokenPipeError):
            pipe.write_bytes(b"\0\0\0\x18ftypmp42" + bytes(8 << 20))
        run.result()


def test_a_video_of_jpegs_is_held_to_the_memory_limit(hexrun, tmp_path, job):
    with (tmp_path / "in" / "film.mjpeg").open("wb") as film:
        film.write(b"\xff\xd8\xff\xe0")
        film.truncate(200_000_000)
    found = outcomes(hexrun(*job, "--memory-limit-mb", 100, code=3).stdout)
    assert "the file has 200000000 bytes" in found["in/film.mjpeg"]
    assert found["in/z.png"] == LINES


def test_a_drawing_that_cannot_be_written_loses_no_answer(hexrun, tmp_path, job):
    add_pages(tmp_path, "in/b.png", "in/sub/c.png")
    (tmp_path / "out" / "a.png").mkdir(parents=True)
    os.mkfifo(tmp_path / "out" / "b.png")
    (tmp_path / "out" / "sub").touch()
    answers = list(map(json.loads, hexrun(*job, "--draw", "out", code=2).stdout.splitlines()))
    assert [validate(one, "answer")["lines"] for one in answers] == [LINES] * 4
    assert ["error" in one for one in answers] == [True, True, True, False]
    assert (tmp_path / "out" / "z.png").read_bytes().startswith(b"\x89PNG")


def test_a_job_does_not_read_its_own_outputs(hexrun, tmp_path, job):
    command = [*EMULATOR, hexrun.program, *job, "--draw", "in/drawn"]
    for _ in range(2):
        with (tmp_path / "in" / "answers.jsonl").open("w") as answers:
            subprocess.run(command, cwd=tmp_path, stdout=answers, check=True)
        printed = (tmp_path / "in" / "answers.jsonl").read_text()
        assert list(outcomes(printed)) == ["in/a.png", "in/z.png"]
    with Image.open(tmp_path / "in" / "drawn" / "a.png") as drawing:
        assert drawing.text == {"Software": "Hexrun"}


def test_two_files_whose_drawings_have_one_name_are_both_answered(hexrun, tmp_path, job):
    for name in ["z.jpg", "z.jpg.png"]:
        (tmp_path / "in" / name).write_bytes((tmp_path / "in" / "a.png").read_bytes())
    answers = map(json.loads, hexrun(*job, "--draw", "out", code=2).stdout.splitlines())
    first, second = (answer for answer in answers if answer["input"].startswith("in/z.jpg"))
    assert "error" not in first
    assert second["results"] == first["results"]
    assert "that is already the drawing of 'in/z.jpg'" in second["error"]


def test_drawings_do_not_replace_the_pictures_of_a_subfolder(hexrun, tmp_path, job):
    add_pages(tmp_path, "in/sub/a.png")
    assert "would replace an input, 'in/sub/a.png'" in hexrun.fails(2, *job, "--draw", "in/sub")
