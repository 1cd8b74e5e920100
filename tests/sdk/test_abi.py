"""ABI 1 only grows. Each folder `abi-1.N/` holds a released version, and is never edited."""

import json
import re
import shutil
import subprocess

import pytest

from support.c_code import INCLUDE, TEMPLATES, TINY, cc, native_only, plugin_of
from support.command import BUILD, ROOT, SANITIZED, normal
from support.onnx_graph import Graph

RELEASED = sorted(ROOT.glob("tests/sdk/abi-1.*"))
each_release = pytest.mark.parametrize("frozen", RELEASED, ids=lambda path: path.name)
HEADERS = sorted(INCLUDE.rglob("*.h"))
STRUCT = re.compile(r"struct (hxr_\w+) \{(.*?)\}", re.S)


def code_in(folder):
    """The headers' text, without comments and with plain spaces."""
    text = "".join(path.read_text() for path in sorted(folder.rglob("*.h")))
    text = re.sub(r"/\*.*?\*/", "", text, flags=re.S)
    return re.sub(r"[ \n]+", " ", re.sub(r"^(#.*)$", r"\1;", text, flags=re.M))


def structs_in(folder):
    found = STRUCT.findall(code_in(folder))
    return {name: [field.strip() for field in body.split(";")[:-1]] for name, body in found}


def name_of(field):
    return (re.search(r"\(\*(\w+)\)", field) or re.search(r"(\w+)(\[\d+\])?$", field))[1]


def assert_statically(claims, folder):
    lines = [f"typedef char claim{i}[{claim} ? 1 : -1];" for i, claim in enumerate(claims)]
    source = folder / "claims.c"
    source.write_text("\n".join(['#include "hexrun/hexrun.h"\n#include "hexrun/plugin.h"', *lines]))
    cc("-fsyntax-only", source)


@pytest.mark.parametrize("header", HEADERS, ids=lambda path: path.name)
def test_a_header_is_c99_by_itself(header):
    cc("-fsyntax-only", header)


def test_structs_can_grow(tmp_path):
    structs = structs_in(INCLUDE)
    assert len(structs) > 15
    assert not re.search(r"\b(enum|bool|int|long|short|unsigned)\b", code_in(INCLUDE))
    for name, fields in structs.items():
        assert fields[0] == "uint32_t struct_size", name
        assert not set(re.findall(r"\b(hxr_\w+) \w+[;\[,)]", ";".join([*fields, ""]))) & {*structs}
    # A new field in the padding at a struct's end would not change its size.
    last = {name: name_of(fields[-1]) for name, fields in structs.items()}
    ends = "sizeof({0}) == offsetof({0}, {1}) + sizeof((({0}*)0)->{1})"
    assert_statically([ends.format(*pair) for pair in last.items()], tmp_path)


@each_release
def test_every_field_keeps_its_type_and_offset(tmp_path, frozen):
    now = structs_in(INCLUDE)
    offsets = json.loads((frozen / "offsets.json").read_bytes())
    for name, fields in structs_in(frozen).items():
        assert now[name][: len(fields)] == fields
        assert list(offsets[name]) == list(map(name_of, fields))
    pins = [(name, *pin) for name, fields in offsets.items() for pin in fields.items()]
    assert_statically(["offsetof({}, {}) == {}".format(*pin) for pin in pins], tmp_path)


@each_release
def test_every_constant_type_and_function_stays(frozen):
    def declarations(folder):
        found = {part.strip() for part in STRUCT.sub(r"struct \1", code_in(folder)).split(";")}
        return {one for one in found if "hxr_" in one.lower() and "HXR_ABI_MINOR" not in one}

    assert len(declarations(frozen)) > 100
    assert declarations(frozen) - declarations(INCLUDE) == set()


@each_release
def test_an_operator_of_base_never_changes(hexrun, frozen):
    """A backend would ignore an operand or an attribute that is new to it."""
    rows = [
        row for row in hexrun.json("ops") if row["domain"] == "base" and row["kind"] != "lowered"
    ]
    now = {row["name"]: [row["inputs"], row["outputs"], row["attributes"]] for row in rows}
    then = json.loads((frozen / "base.json").read_bytes())
    assert {name: now.get(name) for name in then} == then


def test_the_library_exports_the_c_api_alone():
    library = BUILD / "core" / "libhexrun.so.1"
    exports = subprocess.check_output(["nm", "-D", "--defined-only", "-j", library], text=True)
    names = {line.split("@")[0] for line in exports.split() if not line.startswith("HEXRUN_1.")}
    assert names == set(re.findall(r"HXR_EXPORT [^;(]*?(hxr_\w+)\(", code_in(INCLUDE)))
    assert "[libhexrun.so.1]" in subprocess.check_output(["readelf", "-d", library], text=True)


def test_every_version_before_this_one_is_frozen():
    minor = int(re.search(r"HXR_ABI_MINOR (\d+)", code_in(INCLUDE))[1])
    assert [path.name for path in RELEASED][:minor] == [f"abi-1.{one}" for one in range(minor)]


def check_tiny(hexrun, plugin, abi):
    report = hexrun.json("conform", *plugin, "--device", "tiny", "--count", 1)
    assert (report["plugin"]["abi"], report["failed"]) == (abi, 0)
    assert report["passed"] > 5


@native_only
@each_release
def test_a_plugin_from_the_frozen_headers_works(hexrun, tmp_path, frozen):
    check_tiny(hexrun, plugin_of(TINY, tmp_path, include=frozen), frozen.name.removeprefix("abi-"))


@native_only
def test_a_plugin_with_longer_structs_works(hexrun, tmp_path):
    later = shutil.copytree(INCLUDE, tmp_path / "later")
    for header in later.rglob("*.h"):
        text = STRUCT.sub(r"struct \1 {\2 uint64_t later[3]; }", header.read_text())
        header.write_text(re.sub(r"HXR_ABI_MINOR \d+", "HXR_ABI_MINOR 99", text))
    source = TINY.read_text().replace(".struct_size =", ".later = {1, 2, 3}, .struct_size =")
    # It loads only if it can tell the host's fields from its own.
    test = "HXR_HAS(hxr_host, table, release_constant) && !HXR_HAS(hxr_host, table, later)"
    assert source.count("return &plugin;") == 1
    (tmp_path / "later.c").write_text(source.replace("&plugin;", f"{test} ? &plugin : NULL;"))
    check_tiny(hexrun, plugin_of(tmp_path / "later.c", tmp_path, include=later), "1.99")


@native_only
@pytest.mark.skipif(SANITIZED, reason="the library needs a sanitized program")
@each_release
def test_an_application_from_the_frozen_headers_works(hexrun, tmp_path, frozen):
    source, core = TEMPLATES / "application" / "run_model.c", BUILD / "core"
    cc(source, core / "libhexrun.so.1", f"-Wl,-rpath,{core}", "-o", tmp_path / "a", include=frozen)
    g = Graph()
    g.save(hexrun, g.op("Neg", g.input(normal(2))))
    printed = subprocess.check_output(["./a", "model.onnx", "1", "-2.5"], cwd=tmp_path, text=True)
    assert printed.split() == ["-1", "2.5"]
