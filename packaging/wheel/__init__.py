"""The `weir` command, for those who install with pip."""

import os
import sys
from pathlib import Path

PATH = str(Path(__file__).parent / "bin" / "weir")


def main() -> None:
    os.execv(PATH, [PATH, *sys.argv[1:]])
