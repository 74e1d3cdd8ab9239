"""Celery's side. A worker keeps the models that it used most lately."""

import contextlib
import os
import socket
import subprocess
import threading
from collections import Counter
from dataclasses import asdict
from typing import Any

import celery  # type: ignore[import-not-found]
from kombu.utils.scheduling import round_robin_cycle  # type: ignore[import-not-found]
from mock_gpu import BATCH, WORKERS, Gpu, Job, Text, sleep_until
from workloads import Workload


class StayOnQueue(round_robin_cycle):  # type: ignore[misc]
    """Empties a queue before it goes on. The default takes a job from each in turn."""

    def rotate(self, last_used: str) -> None:
        at = self.items.index(last_used)
        self.items[:] = self.items[at:] + self.items[:at]


app = celery.Celery()
app.conf.update(
    task_acks_late=True,
    worker_prefetch_multiplier=0,  # No limit. With one, the pool of threads stalls for its acks.
    broker_transport_options={"queue_order_strategy": "on_celery:StayOnQueue"},
)
gpu: Gpu
cached: list[str] = []  # The least lately used is first.
cache_lock = threading.Lock()


def start(**_: object) -> None:
    global gpu
    gpu = Gpu()


def run_job(fields: dict[str, Any]) -> None:
    job = Job(**fields)
    with cache_lock:
        for name in job.needs:
            if name in cached:
                cached.remove(name)
            else:
                while not gpu.has_room_for(name):
                    gpu.synchronize()
                    gpu.unload(cached.pop(0))
                gpu.load(name)
            cached.append(name)
        end = gpu.launch(job)
    sleep_until(end)


def run_texts(texts: list[dict[str, Any]]) -> None:
    gpu.embed([Text(**fields) for fields in texts])


celery.signals.worker_init.connect(start)
infer = app.task(name="infer")(run_job)
embed = app.task(name="embed")(run_texts)


def deal_queues(jobs: list[Job]) -> list[list[str]]:
    """Gives each model's queue to one worker, so that the workers have about as much to do."""
    hands: list[Counter[str]] = [Counter() for _ in range(WORKERS)]
    for name, count in Counter(job.needs[-1] for job in jobs).most_common():
        min(hands, key=Counter.total)[name] = count
    return [list(hand) for hand in hands]


class Celery:
    def __init__(self, cleanup: contextlib.ExitStack, work: Workload, *, shared: bool) -> None:
        """The workers share one queue, or each model has its own."""
        self._shared = shared
        self._queues = [["celery"]] * WORKERS if shared else deal_queues(work.jobs)
        self._backlog = not work.arrivals
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        command = [os.environ["REDIS_BINARY"], "--bind", "127.0.0.1", "--port", str(port)]
        command += ["--dir", os.environ["BENCH_FOLDER"], "--save", ""]
        command += ["--appendonly", "yes", "--appendfsync", "always"]
        redis = cleanup.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
        cleanup.callback(redis.kill)
        if not any(b"Ready to accept connections" in line for line in redis.stdout or ()):
            raise RuntimeError("Redis did not start")
        os.environ["CELERY_BROKER_URL"] = f"redis://127.0.0.1:{port}"

    def worker(self, index: int) -> list[str]:
        command = ["celery", "-q", "-A", "on_celery", "worker", "--hostname", f"gpu{index}"]
        command += ["--without-gossip", "--without-mingle", "--without-heartbeat"]
        command += ["--queues", ",".join(self._queues[index])]
        if self._backlog or len(self._queues[index]) == 1:
            return [*command, "--pool", "threads", "--concurrency", "4"]
        # Fetching jobs as they come would run them in arrival order, whatever their queues.
        return [*command, "--pool", "solo", "--concurrency", "1", "--prefetch-multiplier", "4"]

    def submit(self, jobs: list[Job]) -> None:
        with app.producer_or_acquire() as producer:
            for job in jobs:
                queue = "celery" if self._shared else job.needs[-1]
                infer.apply_async((asdict(job),), queue=queue, producer=producer)

    def submit_texts(self, texts: list[Text]) -> None:
        """Celery has no batches, so the producer makes them."""
        for first in range(0, len(texts), BATCH):
            embed.delay([asdict(text) for text in texts[first : first + BATCH]])
