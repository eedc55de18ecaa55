"""Starting a second Python that imports the same code as this one."""

import os
import sys


def python_command(*arguments: str) -> list[str]:
    """-P keeps a file in the working folder from standing in for a module."""
    return [sys.executable, "-P", *arguments]


def python_environment() -> dict[str, str]:
    return os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
