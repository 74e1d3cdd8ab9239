"""The counterpart of driver.h, for loads with one caller. A driver's workers import it too."""

import itertools
import json
import os
import struct
import sys
import time
from collections.abc import Callable, Iterable
from typing import Any

Payload = dict[str, Any]

# As in load.h.
load: dict[str, Any] = json.loads(os.environ.get("BENCH_LOAD") or sys.argv[2])

_NOISE_BYTES = 1 << 20
_noise = os.urandom(_NOISE_BYTES).hex()
# A worker may have several processes.
_ledger = os.open(load["ledger"], os.O_WRONLY | os.O_CREAT | os.O_APPEND)


def _note(number: int, start: float) -> None:
    os.write(_ledger, struct.pack("ddd", number, start, time.monotonic()))


def _payload_of(n: int) -> Payload:
    customer = n % load["customers"]
    length = load["bytes"] - len(f'{{"n":{n},"customer":{customer},"text":""}}')
    at = n * load["bytes"] % _NOISE_BYTES
    return {"n": n, "customer": customer, "text": _noise[at : at + length]}


def run(payload: Payload) -> None:
    _note(payload["n"], time.monotonic())


def say_ready() -> None:
    os.write(2, b"ready\n")


def become(*command: str) -> None:
    """Runs a module of Python's as the worker."""
    os.chdir(os.path.dirname(__file__))
    os.execve(
        sys.executable,
        [sys.executable, "-B", "-m", *command],
        os.environ | {"BENCH_LOAD": sys.argv[2]},
    )


def produce(submit: Callable[[list[Payload]], object], drained: Callable[[], bool]) -> None:
    # A job that is between two of a peer's lists is in neither, so runs are counted too.
    runs = os.path.join(os.path.dirname(load["ledger"]), "0")
    timed = load["first"] + load["warmup"]
    for first, end in (load["first"], timed), (timed, timed + load["jobs"]):
        for n in range(first, end, load["batch"]):
            start = time.monotonic()
            submit([_payload_of(each) for each in range(n, min(end, n + load["batch"]))])
            _note(n, start)
            time.sleep(load["pause_ms"] / 1000)
        while not drained() or os.path.getsize(runs) < end * struct.calcsize("ddd"):
            time.sleep(0.005)
    _note(timed + load["jobs"], time.monotonic())


def emit_all(send: Callable[[str], object]) -> None:
    """A chunk has its number and the time at which it was sent."""
    for n in range(load["warmup"] + load["jobs"]):
        time.sleep(load["pause_ms"] / 1000)
        _note(n, time.monotonic())
        send(f"{n} {time.monotonic()} ".ljust(load["bytes"], "x"))


def read_all(chunks: Iterable[str]) -> None:
    for chunk in itertools.islice(chunks, load["warmup"] + load["jobs"]):
        n, sent_at, _ = chunk.split()
        _note(int(n), float(sent_at))
