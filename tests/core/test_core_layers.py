"""The core's folders depend one way, in the order in which its meson.build lists them."""

import re

from support.command import ROOT

CORE = ROOT / "core"


def test_a_folder_includes_only_those_before_it():
    listed = re.findall(r"^  '(\w+)/", (CORE / "meson.build").read_text(), re.M)
    order = list(dict.fromkeys(listed))
    assert set(order) == {path.parent.name for path in CORE.glob("*/*.?pp")}
    backward = [
        f"{path.relative_to(CORE)} includes {folder}/"
        for path in CORE.glob("*/*.?pp")
        for folder in re.findall(r'#include "(\w+)/', path.read_text())
        if folder in order and order.index(folder) > order.index(path.parent.name)
    ]
    assert backward == []
