import os
import time

from longcast._core import parallel
from longcast._core.options import Workers


def square_and_process(number):
    time.sleep(0.001)
    return number**2, os.getpid()


def test_short_work_stays_in_this_process():
    results = list(parallel.parallel_map(square_and_process, range(9), Workers(jobs=2)))
    assert results == [(number**2, os.getpid()) for number in range(9)]


def test_long_work_moves_to_workers_and_keeps_its_order(monkeypatch):
    monkeypatch.setattr(parallel, "WORTH_WORKERS_SECONDS", 0)
    results = parallel.parallel_map(lambda number: (number**2, os.getpid()), range(9), Workers(jobs=2))
    squares, processes = zip(*results, strict=True)
    assert squares == tuple(number**2 for number in range(9))
    assert processes[-1] != os.getpid()


def test_work_known_to_be_long_starts_in_workers_unless_one_job_is_asked_for():
    def processes(jobs):
        return set(parallel.parallel_map(lambda _: os.getpid(), range(4), Workers(jobs), is_long=True))

    assert os.getpid() not in processes(2)
    assert processes(1) == {os.getpid()}
