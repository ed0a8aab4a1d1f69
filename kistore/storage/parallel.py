"""Runs transfers side by side."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

THREADS = 8
_TICK_SECONDS = 0.1
A = TypeVar("A")
T = TypeVar("T")


def each(
    work: Callable[[A], T],
    items: Iterable[A],
    tick: Callable[[], None] = lambda: None,
    stop: Callable[[], None] = lambda: None,
) -> Iterator[T]:
    """The results in order, a bounded number ahead. `tick` is called in this thread while it waits.

    `stop` is called on Ctrl-C, and should make the work that is under way end soon. No thread outlives the
    iteration, because worker processes are forked only from a process that has none.
    """
    waiting = iter(items)
    first = list(itertools.islice(waiting, 2 * THREADS))
    if not first:
        return
    from concurrent.futures import ThreadPoolExecutor, wait

    pool = ThreadPoolExecutor(THREADS)
    try:
        running = deque(pool.submit(work, item) for item in first)
        while running:
            while wait([running[0]], _TICK_SECONDS).not_done:
                tick()
            result = running.popleft().result()
            running.extend(pool.submit(work, item) for item in itertools.islice(waiting, 1))
            yield result
    except KeyboardInterrupt:
        stop()
        raise
    finally:
        pool.shutdown(cancel_futures=True)
