"""Times whole processes in alternation, and finds their peak memory."""

import contextlib
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass

import psutil


@dataclass
class Command:
    """One or more processes, run in turn. `before` is not timed."""

    steps: list[list]
    before: Callable[[], object] = lambda: None
    stdin: object = None
    codes: tuple = (0,)

    def run(self, watch=None):
        self.before()
        started = time.perf_counter()
        for step in self.steps:
            with contextlib.ExitStack() as stack:
                source = stack.enter_context(open(self.stdin, "rb")) if self.stdin else subprocess.DEVNULL
                process = subprocess.Popen(
                    list(map(str, step)), stdin=source, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
                )
                while watch and process.poll() is None:
                    watch(process.pid)
                errors = process.communicate()[1]
            if process.returncode not in self.codes:
                raise SystemExit(f"{' '.join(map(str, step))} ended with {process.returncode}:\n{errors.decode()}")
        return time.perf_counter() - started


def medians(commands, rounds, *, warm_up=True):
    """Seconds for each. They take turns, so that a change in the machine's mood falls on all alike."""
    times = [[command.run() for command in commands] for _ in range(rounds + warm_up)][warm_up:]
    return [statistics.median(each) for each in zip(*times, strict=True)]


def peak_megabytes(command):
    """Resident memory summed over the process and its workers, so shared pages count more than once.

    Sampling takes a core's time, so this is a run of its own.
    """
    peak = 0

    def sample(pid):
        nonlocal peak
        with contextlib.suppress(psutil.Error):
            parent = psutil.Process(pid)
            peak = max(peak, sum(each.memory_info().rss for each in [parent, *parent.children(recursive=True)]))
        time.sleep(0.005)

    command.run(sample)
    return peak / 1e6
