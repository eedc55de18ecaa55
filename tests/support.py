"""What tests of all folders share."""

import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from img2kg.cli import main

ROOT = Path(__file__).parents[1]
PHOTOS = ROOT / "examples/photos"


def run(*arguments, **options):
    """An img2kg command's result. A traceback fails the test."""
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)


def succeeds(*arguments):
    result = run(*arguments)
    assert result.exit_code == 0, result.output
    return result


def needs(program, package):
    """The path of a program or file. Without it the test is skipped or, in CI, fails."""
    if (
        found := program
        if isinstance(program, Path) and program.exists()
        else shutil.which(program)
    ):
        return found
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs Debian's {package}")


def without_privileges(command):
    """The command, bound by file permissions even if the tests run as root."""
    if os.geteuid():
        return command
    return [needs("setpriv", "util-linux"), "--bounding-set=-dac_override", *command]
