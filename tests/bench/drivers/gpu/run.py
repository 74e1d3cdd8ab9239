"""Runs one workload on one system, and prints its figures as JSON.

WEIR_BINARY and REDIS_BINARY name the servers.
"""

import argparse
import bisect
import contextlib
import json
import math
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Protocol

from mock_gpu import BATCH, WORKERS, Job, Span, Text, ledgers, read_spans, sleep_until
from workloads import RARE, WORKLOADS, Workload

# A system that falls behind is stopped then, and its figures are for what it has done.
MOST_SECONDS = 90


class System(Protocol):
    def worker(self, index: int) -> list[str]:
        """A module of Python's, and its arguments."""

    def submit(self, jobs: list[Job]) -> None: ...
    def submit_texts(self, texts: list[Text]) -> None: ...


def start_system(name: str, work: Workload, cleanup: contextlib.ExitStack) -> System:
    # Weir can be measured where Celery is not installed.
    if name == "weir":
        from on_weir import Weir

        return Weir(cleanup)
    from on_celery import Celery

    return Celery(cleanup, work, shared=name == "celery")


def start_workers(system: System, folder: Path, cleanup: contextlib.ExitStack) -> None:
    workers = []
    for index in range(WORKERS):
        command = [sys.executable, "-B", "-m", *system.worker(index)]
        workers.append(subprocess.Popen(command, cwd=Path(__file__).parent, stdout=sys.stderr))
        cleanup.callback(workers[-1].wait)
        cleanup.callback(workers[-1].kill)
    while len(ledgers(folder)) < WORKERS:
        if any(worker.poll() is not None for worker in workers):
            raise RuntimeError("a worker did not start")
        time.sleep(0.01)


def run(system: System, work: Workload, folder: Path) -> dict[str, float]:
    if work.texts:
        system.submit_texts(work.texts)
    elif not work.arrivals:
        system.submit(work.jobs)
    with contextlib.ExitStack() as cleanup:
        start_workers(system, folder, cleanup)
        start = time.monotonic()
        sent = 0
        while sent < len(work.arrivals):
            sleep_until(start + work.arrivals[sent])
            due = max(sent + 1, bisect.bisect(work.arrivals, time.monotonic() - start))
            system.submit(work.jobs[sent:due])
            sent = due
        deadline = start + min(MOST_SECONDS, 10 + 2 * work.ideal_seconds)
        while True:
            spans = read_spans(folder)
            ran = [number for span in spans for number in span.jobs]
            if len(ran) != len(set(ran)):
                raise RuntimeError("a job ran twice")
            if len(ran) == len(work.jobs or work.texts) or time.monotonic() > deadline:
                return figures(work, spans, start, time.monotonic())
            time.sleep(2)


def figures(work: Workload, spans: list[Span], start: float, end: float) -> dict[str, float]:
    count = len(work.jobs or work.texts)
    began = {number: span.start for span in spans for number in span.jobs}
    loads = sum(not span.jobs for span in spans)
    if len(began) == count:
        end = max(span.end for span in spans)
    seconds = end - min(span.start for span in spans)
    found = {"rate": len(began) / seconds, "ideal": count / work.ideal_seconds, "loads": loads}
    if work.texts:
        found["fill"] = len(began) / (len(spans) - loads) / BATCH
    if work.arrivals:
        # A job that never ran has waited at least until the end.
        waits = [began.get(n, end) - start - arrival for n, arrival in enumerate(work.arrivals)]
        found["wait"] = p99(waits)
        found["rare_wait"] = p99([waits[job.number] for job in work.jobs if RARE in job.needs])
    return found


def p99(values: list[float]) -> float:
    return sorted(values)[math.ceil(0.99 * len(values)) - 1] if values else 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("system", choices=["weir", "celery", "celery-queues"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--scale", type=float, default=1)
    arguments = parser.parse_args()
    work = WORKLOADS[arguments.workload](random.Random(arguments.seed), arguments.scale)
    with contextlib.ExitStack() as cleanup:
        folder = cleanup.enter_context(tempfile.TemporaryDirectory())
        os.environ.update(BENCH_FOLDER=folder, BENCH_LOAD_SECONDS=str(work.load_seconds))
        print(json.dumps(run(start_system(arguments.system, work, cleanup), work, Path(folder))))


if __name__ == "__main__":
    main()
