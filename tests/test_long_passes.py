"""Progress bars, and stopping."""

import io
import signal
import sys
import threading

import pytest
from problems import correlated
from threadpoolctl import threadpool_info

from leastwise._data import reduce_blocks


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Notebook(io.StringIO):
    __module__ = "ipykernel.iostream"


@pytest.mark.parametrize(
    ("stream", "delay", "setting", "shown"),
    [
        (Terminal, 0, None, True),
        (Notebook, 0, None, True),
        (io.StringIO, 0, None, False),
        (Terminal, 1e9, None, False),
        (Terminal, 0, "0", False),
    ],
)
def test_bar_is_for_long_passes_that_someone_watches(
    on, rng, monkeypatch, tune, stream, delay, setting, shown
):
    monkeypatch.setattr(sys, "stderr", stream())
    tune(progress_delay_seconds=delay)
    monkeypatch.setenv("LEASTWISE_PROGRESS", setting or "")
    on.fit(*correlated(rng, 200_000))
    assert ("/200k" in sys.stderr.getvalue()) if shown else not sys.stderr.getvalue()


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
def test_ctrl_c_stops_within_a_few_blocks(on, request):
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job has none
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, handler))
    started, before, pause = [], threadpool_info(), threading.Event()

    def work(rows):
        started.append(rows)
        if rows.start == 3:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        pause.wait(0.02)

    # A row a block, so that each task is 32 blocks long.
    with pytest.raises(KeyboardInterrupt):
        reduce_blocks(work, lambda *_: None, 512, on.backend.block_bytes, on.backend)
    assert len(started) < 16 * getattr(on.backend, "workers", 1)
    assert threadpool_info() == before


def test_memory_error_that_no_block_size_cures_is_raised(on):
    def work(rows):
        raise MemoryError

    with pytest.raises(MemoryError):
        reduce_blocks(work, max, 10**6, 8, on.backend)
