"""The failures that a user can act on. Each has its exit status."""

from collections.abc import Iterator
from contextlib import contextmanager


class TrackfpgaError(Exception):
    """A failure whose message names the file, the cause and the remedy, in one or two lines."""

    exit_status = 1


class CheckError(TrackfpgaError):
    """A check failed: firmware differs from its model, or a tool did not finish."""

    exit_status = 1


class InputError(TrackfpgaError):
    """An input file, a config or an argument cannot be used."""

    exit_status = 2


class NewerFormatError(InputError):
    """A stored file comes from a later release."""


class MissingToolError(TrackfpgaError):
    """A program that the job needs is not installed."""

    exit_status = 3


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap the imports of packages that only an extra brings."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingToolError(
            f"The Python package {error.name} is not installed. "
            f"Run `pip install 'trackfpga[{extra}]'` in this environment."
        ) from error
