"""Finds the plugins that are installed as Python packages.

Such a package has an entry point in the group "hexrun.plugins", whose value names the package that
holds the plugin's file.
"""

import warnings
from functools import cache


@cache
def folders() -> list[str]:
    # These are slow to import.
    from importlib.metadata import entry_points
    from importlib.util import find_spec

    found: list[str] = []
    for entry in sorted(entry_points(group="hexrun.plugins"), key=lambda entry: entry.name):
        try:
            spec = find_spec(entry.value)
        except ImportError:
            spec = None
        if spec is None or not spec.submodule_search_locations:
            message = f"the plugin '{entry.name}' names '{entry.value}', which is no package"
            warnings.warn(message, stacklevel=2)
        else:
            found += spec.submodule_search_locations
    return found
