"""Compiles C for this machine, as a vendor would."""

import subprocess

import pytest

from support.command import EMULATOR, ROOT

INCLUDE = ROOT / "sdk" / "include"
TEMPLATES = ROOT / "sdk" / "templates"
TINY = TEMPLATES / "c-backend" / "tiny.c"

native_only = pytest.mark.skipif(bool(EMULATOR), reason="it starts programs of its own")
with_and_without_isolation = pytest.mark.parametrize(
    "isolation", [[], pytest.param(["--isolate"], marks=native_only)]
)


def cc(*arguments, include=INCLUDE):
    flags = ["-std=c99", "-pedantic-errors", "-Wall", "-Werror", "-O2", f"-I{include}"]
    subprocess.run(["cc", *flags, *arguments], check=True)


def plugin_of(source, folder, include=INCLUDE):
    """Gives the options that load it."""
    cc("-shared", "-fPIC", source, "-o", folder / "built.so", include=include)
    return ["--plugin", folder / "built.so"]
