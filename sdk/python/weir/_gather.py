"""The children of one wait: how a later run knows them, and what has become of them."""

import base64
import hashlib
import re
from collections.abc import Iterator
from typing import Any

from ._base_job import BaseJob
from ._errors import JobFailed, Reject, WeirError
from ._info import state_name
from ._journal import DIGEST_LENGTH
from ._open_file import Data, pieces_of
from ._spec import Call, result_of
from .v1.job_pb2 import Job, Outcome

_MAX_CHILDREN = 100_000
_MAX_CHILD_BYTES = (1 << 20) + 100_000


def digest_of(calls: list[Call[Any]]) -> str:
    if len(calls) > _MAX_CHILDREN:
        raise Reject(f"job.gather() takes up to {_MAX_CHILDREN} jobs, not {len(calls)}")
    digest = hashlib.sha256()
    for position, call in enumerate(calls):
        if not isinstance(call, Call):
            raise Reject(f"job.gather() takes task.call(...), not {type(call).__name__}")
        if (spec := call.spec).ByteSize() > _MAX_CHILD_BYTES:
            raise Reject(f"job.gather(): the job at {position} is over the limit of 1 MiB")
        # Stored checkpoints have this digest, so it must not change.
        items = sorted(re.split(r", ?|[][]", spec.json))
        digest.update(repr((spec.type, spec.key, items, spec.raw)).encode())
        digest.update(spec.sequence.encode())
        for piece in pieces_of(call._large):
            digest.update(piece)
    return digest.hexdigest()[:32]


def digest_of_child(call: Call[Any]) -> str:
    spec = call.spec
    digest = hashlib.sha256(repr((spec.type, spec.key, spec.tenant, bool(spec.raw))).encode())
    digest.update(spec.sequence.encode())
    for piece in pieces_of(call._large or spec.raw or spec.json.encode()):
        digest.update(piece)
    return base64.b64encode(digest.digest())[:DIGEST_LENGTH].decode()


def outcomes_of(job: BaseJob, wait: int) -> Iterator[Outcome]:
    page = job._grant.outcomes
    if page.wait != wait:
        page = job._host.outcomes(job, wait, 0)
    while True:
        yield from page.page
        if page.next_position >= page.size:
            return
        page = job._host.outcomes(job, wait, page.next_position)


def results_of(
    job: BaseJob, calls: list[Call[Any]], outcomes: list[Outcome]
) -> tuple[list[Any], dict[int, WeirError]]:
    """And by position, why those that don't fit their types don't."""
    results: list[Any] = []
    unfit = {}
    for call, each in zip(calls, outcomes, strict=True):
        if each.state != Job.SUCCEEDED:
            results.append(JobFailed(each.job_id, state_name(each.state), each.error))
            continue
        data: Data = each.result
        if each.HasField("result_blob"):
            data = job._host.download(job, each.result_blob, call._returns.is_file)
        try:
            results.append(result_of(call._returns, each.job_id, data))
        except WeirError as error:
            unfit[each.position] = error
    return results, unfit
