"""The CPU backend's folders depend one way, and other plugins see only its public one."""

import graphlib
import re

from support.command import ROOT

CPU = ROOT / "plugins/backends/cpu"


def included_folders(path):
    return set(re.findall(r'#include "cpu/(\w+)/', path.read_text()))


def test_no_folders_include_each_other():
    graph = {}
    for path in CPU.rglob("*.?pp"):
        folder = path.relative_to(CPU).parts[0]
        graph.setdefault(folder, set()).update(included_folders(path) - {folder})
    order = list(graphlib.TopologicalSorter(graph).static_order())
    assert order[0] == "runtime"


def test_other_plugins_include_only_the_public_folder():
    others = [path for path in (ROOT / "plugins").rglob("*.?pp") if CPU not in path.parents]
    assert set().union(*map(included_folders, others)) == {"public"}
