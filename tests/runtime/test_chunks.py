import os
import signal
import threading

import pytest

from mcldsl import Field, InputError
from mcldsl.runtime import chunks

HEAVY = 10**9


@pytest.fixture(autouse=True)
def two_threads(monkeypatch):
    monkeypatch.setenv("MCLDSL_THREADS", "2")


@pytest.mark.parametrize("n", [0, 1, 8, 9, 100])
def test_the_parts_cover_everything_in_order(n):
    parts = chunks.run(lambda part: range(n)[part], n, HEAVY)
    assert [i for part in parts for i in part] == list(range(n))


def test_heavy_work_is_shared_and_light_work_is_not(monkeypatch):
    both = threading.Barrier(2, timeout=60)
    assert sorted(chunks.run(lambda part: both.wait(), 16, HEAVY)) == [0, 1]
    assert chunks.run(lambda part: threading.get_ident(), 1000, 1) == [threading.get_ident()]
    monkeypatch.setenv("MCLDSL_THREADS", "1")
    assert set(chunks.run(lambda part: threading.get_ident(), 1000, HEAVY)) == {threading.get_ident()}


def test_the_first_failure_is_raised():
    def task(part):
        if part.start >= 24:
            raise KeyError(part.start)

    with pytest.raises(KeyError, match="24"):
        chunks.run(task, 1000, HEAVY)


def test_work_goes_on_without_threads(monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert chunks.run(lambda part: part.start, 24, HEAVY) == [0, 8, 16]


@pytest.mark.parametrize("text", ["0", "-1", "two", "1.5"])
def test_a_bad_thread_count(monkeypatch, text):
    monkeypatch.setenv("MCLDSL_THREADS", text)
    with pytest.raises(InputError, match="MCLDSL_THREADS"):
        chunks.run(lambda part: None, 100, HEAVY)


def test_ctrl_c_stops_a_long_power_and_changes_nothing(monkeypatch):
    F = Field("bls12-381-p")
    xs, e = F.zeros(200_000) + 2, F.modulus - 2
    xs[:1] ** e
    run, started, threads = chunks.run, [], threading.active_count()

    def interrupting(task, n, item_ns):
        def counted(part):
            started.append(part.stop)
            if not part.start:
                os.kill(os.getpid(), signal.SIGINT)
            return task(part)

        return run(counted, n, item_ns)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores SIGINT
    try:
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(chunks, "run", interrupting)
            xs **= e
    finally:
        signal.signal(signal.SIGINT, before)
    assert max(started) < len(xs) // 2
    assert threading.active_count() == threads
    assert (xs == 2).all()
