"""A progress bar for long passes, shown only to someone who is watching."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from .._tuning import TUNING


@contextmanager
def progress(n_rows: int) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with the number of rows done so far."""
    start = time.monotonic()
    bar = None

    def report(done: int) -> None:
        nonlocal bar
        if bar is not None:
            bar.update(done - bar.n)
        elif time.monotonic() - start >= TUNING.progress_delay_seconds and _is_wanted():
            from tqdm import tqdm

            bar = tqdm(total=n_rows, initial=done, unit=" rows", unit_scale=True, leave=False)
            stack.callback(bar.close)

    with ExitStack() as stack:
        yield report


def _is_wanted() -> bool:
    if os.environ.get("LEASTWISE_PROGRESS") == "0" or sys.stderr is None:
        return False
    in_notebook = any(kind.__module__.startswith("ipykernel") for kind in type(sys.stderr).__mro__)
    return in_notebook or sys.stderr.isatty()
