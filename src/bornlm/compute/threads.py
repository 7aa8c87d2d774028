"""Running kernels on all cores.

Plain Python threads, since numba's own either abort a forked worker (OpenMP) or abort when two threads
score at once (workqueue), and spin against torch's.
"""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from functools import cache
from typing import TypeVar

import numba
import numpy as np

Item = TypeVar("Item")
Result = TypeVar("Result")

_this_thread = threading.local()  # a worker's `abandoned` is set when nobody waits for its result any more


def thread_count(work: float = np.inf, least: float = 1) -> int:
    """The cores that this process may use (or NUMBA_NUM_THREADS), fewer if each would get under `least` work."""
    return int(max(1, min(numba.config.NUMBA_NUM_THREADS, work / least)))


def share_out(costs: np.ndarray, parts: int) -> np.ndarray:
    """The `parts + 1` bounds that cut a list of jobs into runs of about equal cost."""
    totals = np.cumsum(costs)
    bounds = np.searchsorted(totals - costs / 2, np.arange(parts + 1) * (costs.sum() / parts))
    bounds[-1] = len(costs)
    return bounds


def in_parallel(job: Callable[[int], Result], parts: int) -> list[Result]:
    """`[job(0), ..., job(parts - 1)]`, all at once."""
    if parts == 1:
        return [job(0)]
    abandoned = threading.Event()

    def work(part: int) -> Result:
        _this_thread.abandoned = abandoned
        return job(part)

    others = [_pool(os.getpid()).submit(work, part) for part in range(1, parts)]
    try:
        return [job(0), *(other.result() for other in others)]
    finally:
        abandoned.set()
        wait(others)  # even on Ctrl-C, nothing writes to the caller's arrays after the call


def map_in_parallel(job: Callable[[Item], Result], items: Iterable[Item], threads: int) -> list[Result]:
    """`job` of each item, in order. A thread takes the next item whenever it is free, until one of them fails."""
    waiting, lock, failed, results = enumerate(items), threading.Lock(), threading.Event(), {}

    def take() -> tuple[int, Item] | None:
        raise_if_cancelled()
        with lock:
            return None if failed.is_set() else next(waiting, None)

    def work(_: int) -> None:
        try:
            for place, item in iter(take, None):
                results[place] = job(item)
        except BaseException:
            failed.set()
            raise

    in_parallel(work, threads)
    return [results[place] for place in range(len(results))]


def raise_if_cancelled() -> None:
    """Long jobs call this between kernels. Only the main thread hears Ctrl-C, and this stops the others with it."""
    abandoned = getattr(_this_thread, "abandoned", None)
    if abandoned is not None and abandoned.is_set():
        raise CancelledError


def until_done(do_some: Callable[[np.ndarray], int], rows: np.ndarray) -> None:
    """Feed `rows` to a kernel that does the first few and returns how many, so that Ctrl-C can act in between."""
    while len(rows):
        raise_if_cancelled()
        rows = rows[do_some(rows) :]


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool a process, because a forked child inherits the pool but not its threads."""
    return ThreadPoolExecutor(thread_count(), "bornlm")
