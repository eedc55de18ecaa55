"""A command group whose commands are the public modules of a package."""

import io
import pkgutil
import sys
from importlib import import_module
from typing import Any

import click

from img2kg.errors import Img2kgError
from img2kg.vision.device import is_out_of_memory


class PackageGroup(click.Group):
    """Module `x` of the callback's package defines the command `x`. Failures become messages."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        modules = pkgutil.iter_modules(import_module(self.callback.__module__).__path__)
        return [module.name for module in modules if not module.name.startswith("_")]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        known = self.list_commands(ctx)
        for name in [cmd_name] if cmd_name in known else known:  # all, for "did you mean"
            self.add_command(getattr(import_module(f"{self.callback.__module__}.{name}"), name))
        return self.commands.get(cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):  # Windows would write a file in its code page
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except Img2kgError as error:
            raise click.ClickException(str(error)) from error
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            raise click.ClickException(
                f"the GPU ran out of memory: free some, or use --device cpu. {error}"
            ) from error
        except BrokenPipeError:
            raise  # click ends quietly when a reader such as `head` has seen enough
        except OSError as error:
            where = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{where}{error.strerror or error}") from error
