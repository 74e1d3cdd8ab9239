"""The work of each row. Every system gets the same for the same seed."""

import itertools
import random
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from mock_gpu import BATCH, JOBS_IN_A_LOAD, WORKERS, Job, Text, seconds_for

DOCS = Path(__file__).resolve().parents[4] / "docs"
RARE = "model:3"


@dataclass
class Workload:
    ideal_seconds: float
    load_seconds: float = 0
    jobs: list[Job] = field(default_factory=list)
    # When each of `jobs` is submitted. If empty, all are before the workers start.
    arrivals: list[float] = field(default_factory=list)
    texts: list[Text] = field(default_factory=list)


def backlog(needs: list[list[str]], seconds: float, fewest_loads: int) -> Workload:
    """Ideally no GPU is ever idle, and nothing is loaded more often than it must be."""
    load_seconds = JOBS_IN_A_LOAD * seconds
    return Workload(
        (len(needs) * seconds + fewest_loads * load_seconds) / WORKERS,
        load_seconds,
        [Job(number, each, seconds) for number, each in enumerate(needs)],
    )


def swaps(dice: random.Random, scale: float) -> Workload:
    """A load takes 1 s. A quicker one would gain from the floor of 10 s under `swap_after`."""
    models = dice.choices(range(4), k=round(6_000 * scale))
    return backlog([[f"model:{each}"] for each in models], 0.02, len(set(models)))


def skewed(dice: random.Random, scale: float) -> Workload:
    """Jobs come at random times, at 70% of the rate that the GPUs could run with no loads."""
    models = dice.choices(range(4), [70, 20, 9, 1], k=round(5_000 * scale))
    work = backlog([[f"model:{each}"] for each in models], 0.02, len(set(models)))
    work.arrivals = list(itertools.accumulate(dice.expovariate(70) for _ in models))
    work.ideal_seconds = work.arrivals[-1]
    return work


def adapters(dice: random.Random, scale: float) -> Workload:
    keys = dice.choices(range(max(WORKERS, round(200 * scale))), k=round(5_000 * scale))
    needs = [["base:0", f"adapter:{each}"] for each in keys]
    return backlog(needs, 0.01, WORKERS + len(set(keys)))


def texts(dice: random.Random, scale: float) -> Workload:
    """The ideal is that of full batches in arrival order, so a choice by length can beat it."""
    pages = (page.read_text() for page in sorted(DOCS.glob("*.md")))
    paragraphs = [each for page in pages for each in page.split("\n\n") if each.strip()]
    drawn = dice.choices(paragraphs, k=BATCH * round(500 * scale))
    work = [Text(number, f"t{dice.randrange(64)}", text) for number, text in enumerate(drawn)]
    seconds = sum(seconds_for(work[at : at + BATCH]) for at in range(0, len(work), BATCH))
    return Workload(seconds / WORKERS, texts=work)


WORKLOADS: dict[str, Callable[[random.Random, float], Workload]] = {
    each.__name__: each for each in (swaps, skewed, adapters, texts)
}
