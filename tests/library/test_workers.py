"""The pool of threads, in which the caller works too."""

import threading

import pytest

from gputrace.runtime.threads import Workers


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_as_many_threads_work_as_were_asked_for(threads):
    all_at_work = threading.Barrier(threads, timeout=60)

    def work(number):
        all_at_work.wait()
        return number, threading.get_ident()

    with Workers(threads) as workers:
        futures = [workers.submit(work, number) for number in range(threads)]
        numbers, idents = zip(*(future.result() for future in futures), strict=True)
    assert numbers == tuple(range(threads))
    assert len(set(idents)) == threads
    assert threading.get_ident() in idents


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_an_error_follows_the_results_before_it(threads):
    results = []
    with Workers(threads) as workers, pytest.raises(ZeroDivisionError):
        for result in workers.map(lambda number: 60 // number, [3, 2, 1, 0, 4, 5]):
            results.append(result)
    assert results == [20, 30, 60]


def test_an_interrupt_of_the_caller_is_not_put_off_while_it_helps():
    has_begun, may_end = threading.Event(), threading.Event()

    def slow(_):
        has_begun.set()
        may_end.wait(60)

    def interrupted(_):
        raise KeyboardInterrupt

    with Workers(2) as workers:
        first = workers.submit(slow, None)
        has_begun.wait(60)
        workers.submit(interrupted, None)
        with pytest.raises(KeyboardInterrupt):
            first.result()
        assert not first.done()
        may_end.set()
