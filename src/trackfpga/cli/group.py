"""The one place where failures become a message and an exit status."""

import atexit
import gc
import logging
import os
import re
from typing import Any

import click

from trackfpga.core.errors import InputError, TrackfpgaError
from trackfpga.core.plugins import PLUGINS
from trackfpga.core.signals import signals_as_exits

ALIASES = {"fit": "fit-budget"}


class _Failure(click.ClickException):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.exit_code = status  # type: ignore[misc]


class _Group(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            with signals_as_exits():
                return super().invoke(context)
        except TrackfpgaError as error:
            raise _Failure(str(error), error.exit_status) from error
        except click.exceptions.NoArgsIsHelpError:
            raise
        except click.UsageError as error:
            raise _Failure(f"{error.format_message()} See --help.", InputError.exit_status) from error
        except (MemoryError, RuntimeError) as error:
            if isinstance(error, RuntimeError) and not re.search("allocate memory|out of memory", str(error)):
                raise  # torch has no one type for it
            raise _Failure(
                "The memory ran out. Give fewer or smaller events, or a smaller design or batch.",
                InputError.exit_status,
            ) from error
        except BrokenPipeError:
            raise
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            message = f"{place}{error.strerror or error}. Check the path, its permissions and the free space."
            raise _Failure(message, InputError.exit_status) from error

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        return super().get_command(context, ALIASES.get(name, name))

    def list_commands(self, context: click.Context) -> list[str]:
        return list(self.commands)


class _ToStderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage(), err=True)


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="trackfpga")
@click.option(
    "--plugin",
    "plugins",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, resolve_path=True),
    help="Run a Python file that registers your own detector or method.",
)
def main(plugins: tuple[str, ...]) -> None:
    """From detector hits to track-finding firmware, checked bit for bit.

    Exit status: 0 done, 1 a check failed, 2 bad input or config, 3 a needed tool is missing.
    """
    # torch and its kin make millions of objects that live to the end. Searching them for garbage, as they
    # are imported and again at the exit, takes seconds.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    from trackfpga.core.tool_caches import redirect_tool_caches  # It imports NumPy, which --help can spare.

    redirect_tool_caches()
    if plugins:
        os.environ[PLUGINS] = os.pathsep.join(plugins)
    log = logging.getLogger("trackfpga")
    log.handlers = [_ToStderr()]
    log.propagate = False
    log.setLevel(logging.INFO)
