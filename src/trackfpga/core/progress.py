"""Progress bars for long work."""

from collections.abc import Iterable

from tqdm import tqdm


def progress(items: Iterable | None, label: str, *, unit: str, total: int | None = None) -> tqdm:
    """Wrap `items` in a bar that shows on a terminal only, and only once a second has passed."""
    return tqdm(items, desc=label, unit=unit, total=total, delay=1, leave=False, disable=None)
