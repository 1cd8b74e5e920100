"""Reads a package by its schema, with the class that protoc makes of that."""

import functools
import runpy
import struct
import subprocess
import tempfile

from support.command import ROOT

HEADER = struct.Struct("<8s4Q24x")


@functools.cache
def manifest_class():
    with tempfile.TemporaryDirectory() as folder:
        command = ["protoc", f"--python_out={folder}", "package.proto"]
        subprocess.run(command, cwd=ROOT / "schemas", check=True)
        return runpy.run_path(f"{folder}/package_pb2.py")["Manifest"]


def split_package(contents):
    """Returns the manifest and the sections."""
    magic, version, offset, size, _ = HEADER.unpack_from(contents)
    assert (magic, version, offset + size) == (b"\x89HEXRUN\n", 1, len(contents))
    manifest = manifest_class().FromString(contents[offset:])
    sections, start = [], HEADER.size
    for section in manifest.sections:
        sections.append(contents[start : start + section.size])
        start += section.size + -section.size % 64
    assert start == offset
    return manifest, sections
