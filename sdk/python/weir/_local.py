"""Stands in for the coordinator and the workers, for `weir.testing.run`."""

import asyncio
import contextvars
import itertools
import os
from collections.abc import Iterable, Mapping
from typing import Any

from . import _claims, _signals
from ._app import Task
from ._attempt import Attempt, Ending
from ._base_job import BaseJob
from ._chunks import value_in
from ._connection import Endpoint
from ._open_file import Data
from .v1.config_pb2 import TypeConfig
from .v1.job_pb2 import Blob, Chunk, Job, JobSpec, Outcome, Outcomes, Progress
from .v1.workers_pb2 import Ack, Children, Grant, SaveRequest

Result = tuple[Outcome, BaseException | None]


class Local:
    source = "local"
    public_url = "http://weir.invalid"

    def __init__(
        self,
        tasks: dict[str, Task[Any, Any]],
        loop: asyncio.AbstractEventLoop,
        signals: Mapping[str, Iterable[Any]],
        output: list[Any],
    ) -> None:
        self._signals = {name: iter(values) for name, values in signals.items()}
        self._output = output
        self._first_id = 0
        self.blobs: dict[str, bytes] = {}
        self._tasks, self._loop = tasks, loop
        self._numbers = itertools.count(1)
        self._staged: dict[int, list[JobSpec]] = {}
        self._waits: dict[tuple[int, int], Outcomes] = {}

    def run(self, specs: list[JobSpec]) -> list[Result]:
        grants = [Grant(job_id=next(self._numbers), attempt=1, job=spec) for spec in specs]
        self._first_id = self._first_id or next((each.job_id for each in grants), 0)
        results = self._run_all(grants)
        return [results[grant.job_id] for grant in grants]

    def _run_all(self, grants: list[Grant]) -> dict[int, Result]:
        """Jobs of a batch task go together, if their tenants and resources allow."""
        batches: list[list[Grant]] = []
        open_batches: dict[tuple[str, ...], list[Grant]] = {}
        for grant in grants:
            spec = grant.job
            if not (task := self._tasks.get(spec.type)):
                raise LookupError(f"no app here has the task {spec.type!r}; give its app in `apps`")
            config = task.app._settings.types[spec.type]
            kind = spec.type, "" if config.batch.across_tenants else spec.tenant, *spec.resources
            batch = open_batches.get(kind)
            if spec.HasField("blob"):
                batches.append(batch := [])
            elif not batch or not _is_within(config, [*batch, grant]):
                batches.append(batch := [])
                open_batches[kind] = batch
            batch.append(grant)
        return {id: each for batch in batches for id, each in self._run_batch(batch).items()}

    def _run_batch(self, grants: list[Grant]) -> dict[int, Result]:
        task, spec = self._tasks[grants[0].job.type], grants[0].job
        grant = Grant(batch=grants) if len(grants) > 1 else grants[0]
        grant.resources[:] = [*task.app._settings.types[spec.type].resources, *spec.resources]
        while (done := self._attempt(task, grant))[0].ending == Ending.WAITING:
            self._wait(grant, done[0])
        ack, error = done
        if ack.ending != Ending.SUCCEEDED and len({each.job.tenant for each in grants}) > 1:
            return {each.job_id: self._run_batch([each])[each.job_id] for each in grants}
        results: dict[int, Result] = {}
        again = []
        for each, own in zip(grants, ack.batch or [ack] * len(grants), strict=True):
            if own.ending == Ending.HANDED_BACK:
                each.job.pools.extend(own.claims)
                each.job.resources[:] = [*own.resources, *each.job.resources]
                each.job.claims_added = True
                again.append(each)
                continue
            succeeded = own.ending == Ending.SUCCEEDED
            outcome = Outcome(
                job_id=each.job_id,
                state=Job.SUCCEEDED if succeeded else Job.FAILED,
                result=own.result,
                result_blob=own.result_blob if own.HasField("result_blob") else None,
                error=own.error,
                revision=task.revision,
            )
            results[each.job_id] = outcome, None if succeeded else error
        return results | self._run_all(again)

    def _attempt(self, task: Task[Any, Any], grant: Grant) -> tuple[Ack, BaseException | None]:
        grant.token, grant.callback_key = next(self._numbers), os.urandom(32)
        attempt = Attempt(task, grant, self, {})
        with task.app._cache.holding_here(attempt.job._resources, self._loop):
            if task._is_async:
                ack = asyncio.run_coroutine_threadsafe(attempt.run_async(), self._loop).result()
            else:
                ack = contextvars.copy_context().run(attempt.run, self._loop)
        return ack, attempt.error

    def _wait(self, grant: Grant, ack: Ack) -> None:
        children = [*self._staged.pop(grant.token, []), *ack.wait.jobs]
        for child in children:
            child.tenant = child.tenant or grant.job.tenant
        results = iter(self.run([each for each in children if not each.HasField("keeps")]))
        grant.waits += 1
        outcomes = Outcomes(wait=grant.waits, size=len(children), next_position=len(children))
        for position, child in enumerate(children):
            if child.HasField("keeps"):
                earlier = self._waits[grant.job_id, child.keeps.wait]
                outcomes.page.append(earlier.page[child.keeps.position])
            else:
                outcomes.page.append(next(results)[0])
            outcomes.page[-1].position = position
        if ack.wait.signal:
            self._take_signal(ack.wait, outcomes)
        self._waits[grant.job_id, grant.waits] = outcomes
        grant.outcomes.CopyFrom(outcomes)
        grant.checkpoint = ack.wait.checkpoint
        del grant.checkpoint_blobs[:]
        grant.checkpoint_blobs.extend(ack.wait.checkpoint_blobs)

    def _take_signal(self, wait: Children, outcomes: Outcomes) -> None:
        outcomes.signal, outcomes.size, outcomes.next_position = wait.signal, 1, 1
        for value in self._signals.get(wait.signal, ()):
            request = _signals.request_of(wait.signal, value, "")
            outcomes.page.add(state=Job.SUCCEEDED, result=request.raw or request.json.encode())
            return
        if not wait.HasField("timeout"):
            raise LookupError(
                f"the job would wait forever for {wait.signal!r}; give it in `signals`"
            )
        outcomes.timed_out = True

    def store(self, data: Data) -> Blob:
        self.blobs[id := str(next(self._numbers))] = data[:]
        return Blob(id=id, size=len(data))

    # As the jobs' Host.

    @property
    def endpoint(self) -> Endpoint:
        return Endpoint.of()

    def require(self, what: str) -> None:
        """It has every feature."""

    def emit(self, job: BaseJob, chunk: Chunk) -> None:
        if job.id == self._first_id:
            self._output.append(value_in(chunk))

    def flush(self, job: BaseJob, count: int) -> None:
        """`emit` has stored them."""

    def upload(self, job: BaseJob, data: Data) -> Blob:
        return self.store(data)

    def download(self, job: BaseJob, blob: Blob, to_file: bool = False) -> Data:
        return self.blobs[blob.id]

    def save(self, job: BaseJob, request: SaveRequest) -> None:
        self._staged.setdefault(request.token, []).extend(request.children)

    def outcomes(self, job: BaseJob, wait: int, position: int) -> Outcomes:
        return self._waits[job.id, wait]

    def report(self, job: BaseJob, text: str = "", progress: Progress | None = None) -> None:
        """Nobody reads progress here."""


def _is_within(config: TypeConfig, batch: list[Grant]) -> bool:
    if len(batch) > config.batch.max:
        return False
    return all(
        sum(_claims.weight_of(pool, [*config.pools, *each.job.pools]) for each in batch) <= most
        for pool, most in config.batch.max_weight.items()
    )
