"""The failures that a user can act on. Each has its exit status."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager

UNLOADABLE = (OSError, pickle.UnpicklingError, RuntimeError, EOFError, LookupError, TypeError, ValueError)
"""What `torch.load`, and a look at what it gave, raise for a damaged or foreign file."""


class TrackfpgaError(Exception):
    """A failure whose message names the file, the cause and the remedy, in one or two lines.

    Example:
        >>> issubclass(InputError, TrackfpgaError)
        True
    """

    exit_status = 1


class CheckError(TrackfpgaError):
    """A check failed: firmware differs from its model, or a tool did not finish.

    Example:
        >>> CheckError("3 of 80 logits differ.").exit_status
        1
    """

    exit_status = 1


class InputError(TrackfpgaError):
    """An input file, a config or an argument cannot be used.

    Example:
        >>> trackfpga.read_hits("absent.csv")
        Traceback (most recent call last):
        trackfpga.core.errors.InputError: Cannot open absent.csv: No such file or directory. Check the path.
    """

    exit_status = 2


class NewerFormatError(InputError):
    """A stored file comes from a later release."""


class UnitError(InputError):
    """A stream's times are in another unit. Whoever knows the file puts its name before the message."""


class MissingToolError(TrackfpgaError):
    """A program that the job needs is not installed.

    Example:
        >>> MissingToolError("Found no `g++` on PATH.").exit_status
        3
    """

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
