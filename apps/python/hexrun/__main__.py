"""Hands over to the `hexrun` command, which the wheel holds."""

import os
import signal
import sys
from pathlib import Path

from hexrun import plugins


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and exec would keep that.
    if found := plugins.folders():
        searched = [os.environ.get("HEXRUN_PLUGIN_PATH", ""), *found]
        os.environ["HEXRUN_PLUGIN_PATH"] = ":".join(searched)
    os.execv(Path(__file__).with_name("hexrun"), ["hexrun", *sys.argv[1:]])


if __name__ == "__main__":
    main()
