"""The rules that let the ABI grow, checked on the headers' text."""

import re
import subprocess

import pytest

from support.command import ROOT

INCLUDE = ROOT / "sdk" / "include"
HEADERS = sorted(INCLUDE.rglob("*.h"))


@pytest.mark.parametrize("header", HEADERS, ids=lambda path: path.name)
def test_a_header_is_c99_by_itself(header):
    flags = ["-std=c99", "-pedantic-errors", "-Wall", "-Werror", "-fsyntax-only", f"-I{INCLUDE}"]
    subprocess.run(["cc", *flags, header], check=True)


def test_structs_can_grow():
    code = re.sub(r"/\*.*?\*/", "", "".join(path.read_text() for path in HEADERS), flags=re.S)
    structs = dict(re.findall(r"struct (hxr_\w+) \{(.*?)\}", code, re.S))
    assert len(structs) > 15
    assert not re.search(r"\b(enum|bool|int|long|short|unsigned)\b", code)
    for name, body in structs.items():
        assert body.split()[:2] == ["uint32_t", "struct_size;"], name
        assert not set(re.findall(r"\b(hxr_\w+) \w+[;\[,)]", body)) & structs.keys(), name
