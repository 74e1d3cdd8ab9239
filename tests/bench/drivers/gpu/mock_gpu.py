"""A worker's GPU. As on a CUDA stream, what is launched runs in order, and callers sleep."""

import json
import os
import threading
import time
from dataclasses import asdict, dataclass
from pathlib import Path

WORKERS = 2
CAPACITY = 24
SIZES = {"model": 24, "base": 16, "adapter": 1}
JOBS_IN_A_LOAD = 50
BATCH = 32
TOKEN_SECONDS = 20e-6


@dataclass
class Job:
    number: int
    needs: list[str]  # Each is KIND:KEY, with a kind from SIZES.
    seconds: float


@dataclass
class Text:
    number: int
    tenant: str
    text: str

    @property
    def tokens(self) -> int:
        return min(512, len(self.text) // 4 + 1)


@dataclass
class Span:
    start: float
    end: float
    jobs: list[int]  # A load has none.


def size_of(name: str) -> int:
    return SIZES[name.partition(":")[0]]


def seconds_for(texts: list[Text]) -> float:
    return max(text.tokens for text in texts) * len(texts) * TOKEN_SECONDS


def ledgers(folder: Path) -> list[Path]:
    return list(folder.glob("*.ledger"))


def read_spans(folder: Path) -> list[Span]:
    if (folder / "fault").exists():
        raise RuntimeError((folder / "fault").read_text())
    # What follows the last newline is still being written.
    lines = (line for file in ledgers(folder) for line in file.read_text().split("\n")[:-1])
    spans = (Span(**json.loads(line)) for line in lines)
    now = time.monotonic()
    return [span for span in spans if span.end <= now]


def sleep_until(moment: float) -> None:
    time.sleep(max(0, moment - time.monotonic()))


class Gpu:
    def __init__(self) -> None:
        """Returns once every worker has one, so that they begin together."""
        self._folder = Path(os.environ["BENCH_FOLDER"])
        self._load_seconds = float(os.environ["BENCH_LOAD_SECONDS"])
        self._ledger = (self._folder / f"{os.getpid()}.ledger").open("w", buffering=1)
        self._lock = threading.Lock()
        self._free_at = 0.0
        self._loaded: dict[str, float] = {}  # When the last job that uses each ends.
        while len(ledgers(self._folder)) < WORKERS:
            time.sleep(0.005)

    def has_room_for(self, name: str) -> bool:
        return sum(map(size_of, [*self._loaded, name])) <= CAPACITY

    def load(self, name: str) -> None:
        self._check(self.has_room_for(name), f"{name} overfilled the GPU")
        self._loaded[name] = 0
        with self._lock:
            end = self._launch(self._load_seconds, [])
        sleep_until(end)

    def unload(self, name: str) -> None:
        self._check(self._loaded.pop(name) <= time.monotonic(), f"{name} was unloaded in use")

    def synchronize(self) -> None:
        sleep_until(self._free_at)

    def launch(self, job: Job) -> float:
        """Returns the time at which it will end."""
        with self._lock:
            self._check(all(name in self._loaded for name in job.needs), f"no {job.needs}")
            end = self._launch(job.seconds, [job.number])
            self._loaded.update(dict.fromkeys(job.needs, end))
        return end

    def embed(self, texts: list[Text]) -> None:
        with self._lock:
            end = self._launch(seconds_for(texts), [text.number for text in texts])
        sleep_until(end)

    def _launch(self, seconds: float, jobs: list[int]) -> float:
        start = max(self._free_at, time.monotonic())
        self._free_at = start + seconds
        self._ledger.write(json.dumps(asdict(Span(start, self._free_at, jobs))) + "\n")
        return self._free_at

    # An exception alone would be hidden by a retry.
    def _check(self, holds: bool, fault: str) -> None:
        if not holds:
            (self._folder / "fault").write_text(f"{fault}; it has {list(self._loaded)}")
            raise RuntimeError(fault)
