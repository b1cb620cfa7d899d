"""Whatever takes a call and returns its future."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from typing import Any, NamedTuple, TypeVar

Result = TypeVar("Result")


def _at_once(function: Callable[..., Result], *arguments: Any) -> Future[Result]:
    future: Future[Result] = Future()
    future.set_result(function(*arguments))
    return future


class Workers(NamedTuple):
    """By default, the caller does the work itself."""

    submit: Callable[..., Any] = _at_once
    """As in `concurrent.futures.Executor`."""
    size: int = 1
    """How many chunks it works on at once."""

    def map(self, function: Callable[..., Result], calls: Iterable[tuple]) -> Iterator[Result]:
        """Yield the results in order. Unlike `Executor.map`, it reads only a little ahead of them."""
        running: deque[Future[Result]] = deque()
        for arguments in calls:
            running.append(self.submit(function, *arguments))
            if len(running) >= 2 * self.size:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
