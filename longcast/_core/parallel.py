"""The one parallel map."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from longcast._core.caller import Caller, called_by, current_caller, option
from longcast._core.errors import InputError, require
from longcast._core.options import Progress, Workers

Item = TypeVar("Item")
Result = TypeVar("Result")

# A worker takes a second or two to start and import, so shorter work is faster without one.
WORTH_WORKERS_SECONDS = 5.0
IDLE_SECONDS = 10  # a caller inside a multiprocessing worker can't exit while ours linger
CONNECT_SECONDS = 10
BLOCK_ROWS = 64


def parallel_map(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    workers: Workers | None = None,
    progress: Progress | None = None,
    *,
    is_long: bool = False,
    in_threads: bool = False,
) -> Iterator[Result]:
    """Run `work` on each item, in order. It must be picklable and depend on its item alone.

    Unless the caller knows that it `is_long`, the first items run in this process, to show the pace. Array work
    goes `in_threads`, which cost nothing to start, since numpy frees the GIL.
    """
    workers, work = workers or Workers(), partial(_on_behalf_of, current_caller(), work)
    if workers.scheduler:
        results = _on_cluster(work, items, workers.scheduler)
    elif in_threads and workers.jobs != 1 and len(items) > 1:
        results = _in_threads(work, items, workers.jobs)
    elif is_long and workers.jobs != 1:
        results = _in_processes(work, items, workers.jobs)
    else:
        results = _here_while_short(work, items, workers.jobs)
    for done, result in enumerate(results, start=1):
        if progress:
            progress(done, len(items))
        yield result


def in_blocks(work: Callable[[slice], Result], count: int, jobs: int | None = None) -> list[Result]:
    """Run `work` on each block of `count` rows, in threads, and return the results in order.

    The blocks are small enough for the processor's cache, and the same for any number of threads.
    """
    blocks = [slice(start, min(start + BLOCK_ROWS, count)) for start in range(0, count, BLOCK_ROWS)]
    return list(parallel_map(work, blocks, Workers(jobs), in_threads=True))


def _on_behalf_of(caller: Caller, work: Callable[[Item], Result], item: Item) -> Result:
    with called_by(caller):
        return work(item)


def _here_while_short(
    work: Callable[[Item], Result], items: Sequence[Item], jobs: int | None
) -> Iterator[Result]:
    quickest = float("inf")
    for done, item in enumerate(items, start=1):
        start = time.perf_counter()
        result = work(item)
        quickest = min(quickest, time.perf_counter() - start)
        yield result
        # The first item pays for imports, so a second one shows the pace.
        rest = len(items) - done
        if jobs != 1 and done >= 2 and rest >= 2 and quickest * rest > WORTH_WORKERS_SECONDS:
            yield from _in_processes(work, items[done:], jobs)
            return


def _in_threads(work: Callable[[Item], Result], items: Sequence[Item], jobs: int | None) -> Iterator[Result]:
    threads = ThreadPoolExecutor(jobs or os.cpu_count())
    try:
        yield from threads.map(work, items)
    finally:
        threads.shutdown(cancel_futures=True)


def _in_processes(
    work: Callable[[Item], Result], items: Sequence[Item], jobs: int | None
) -> Iterator[Result]:
    from joblib import Parallel, delayed

    pool = Parallel(jobs or -1, return_as="generator", idle_worker_timeout=IDLE_SECONDS)
    yield from pool(map(delayed(work), items))


def _on_cluster(work: Callable[[Item], Result], items: Sequence[Item], address: str) -> Iterator[Result]:
    distributed = require("distributed", extra="cluster")
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}. Check the address, or leave out {option('scheduler')}."
        ) from error
    with client:
        for future in client.map(work, items, pure=False):
            yield future.result()
            future.release()
