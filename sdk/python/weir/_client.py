from __future__ import annotations

import dataclasses
import math
import os
import time
import weakref
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, overload

from . import _tracing
from ._codec import codec_for
from ._connection import Connection, Endpoint, M
from ._errors import Reject, SomeRefused
from ._features import require_resources, require_sequences
from ._inbox import Inbox
from ._info import Deletion, JobInfo, Progress, ScheduleInfo, info_of, schedule_info_of
from ._job import current_job
from ._link import (
    Link,
    Response,
    Submitted,
    as_fresh,
    signal_of,
    submitted,
    too_late,
    value_of,
    values_at_hand,
    waiting,
)
from ._options import Duration, Filter, ScheduleOptions, fill, seconds
from ._permit import Permit
from ._process import PerProcess
from ._spec import Call, R, R_co, for_schedule
from ._stream import Stream
from ._waiter import Ending
from .v1 import admin_pb2 as admin
from .v1 import jobs_pb2 as jobs
from .v1.config_pb2 import ScheduleConfig

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

Path = str | os.PathLike[str]

WHOLE_POOL: Any = ...
_NEVER_EMPTY = ("type", "key", "text", "parent", "sequence")
_clients: weakref.WeakSet[Client] = weakref.WeakSet()


class Handle(Submitted[R_co]):
    """A job that has been submitted. Keep its `id` to find it again with `client.handle(id)`."""

    def __init__(self, client: Client, *fields: Any) -> None:
        super().__init__(*fields)
        self._client = client

    def result(self, timeout: Duration | None = None) -> R_co:
        """Waits for the result, through restarts of the coordinator.

        Raises JobFailed if the job fails or is cancelled. After `timeout` it raises TimeoutError,
        and the job goes on.
        """
        return self._client.results([self], timeout)[0]

    def info(self, *, payload: bool = False) -> JobInfo:
        """Its state, progress and last error, and if asked its payload."""
        job = self._client._link.get(self.id)
        if not payload:
            return info_of(job)
        spec, blobs = job.spec, self._client._link.blobs
        large = blobs.download(self.id, spec.blob) if spec.HasField("blob") else b""
        return dataclasses.replace(info_of(job), payload=codec_for(Any).decode_payload(spec, large))

    def progress(self) -> Progress | None:
        """What it last reported."""
        return self.info().progress

    def explain(self) -> list[str]:
        """Sentences that say what it is waiting for."""
        return list(self._call("Explain", jobs.ExplainRequest, jobs.ExplainResponse).reasons)

    def log(self) -> str:
        """The last 16 KiB that its handler has logged."""
        return str(self._call("GetLog", jobs.GetLogRequest, jobs.GetLogResponse).log.text)

    def stream(self, cursor: str | None = None) -> Stream:
        """What the job emits, once and in order, through restarts of the coordinator.

            for chunk in handle.stream():
                text = "" if isinstance(chunk, weir.Restart) else text + chunk

        It starts at the beginning, or after an earlier stream's `cursor`. It ends when the job
        succeeds, and otherwise raises as `result` does.
        """
        return Stream(self._client._link, self, cursor)

    def stream_url(self, valid_for: Duration | None = None) -> str:
        """A link to this job's output for a browser's EventSource. By default it lasts an hour."""
        request = fill(jobs.GetOutputUrlRequest(id=self.id), {"valid_for": valid_for})
        connection = self._client._connection
        return connection.call("Jobs/GetOutputUrl", request, jobs.GetOutputUrlResponse).url

    def send_signal(self, name: str, value: Any = None, *, request_id: str = "") -> int:
        """Gives the job a value for `job.wait_for_signal(name)`, even if it isn't waiting yet.

        Bytes are sent as they are, and anything else as JSON. `request_id` is as in `submit`. It
        returns the job's id, and raises Invalid if the job has finished or been superseded.
        """
        return self._client._link.send_signal(signal_of(name, value, request_id, id=self.id))

    def cancel(self) -> bool:
        """Stops it, and its children. Returns False if it has already succeeded or failed."""
        job = self._call("Cancel", jobs.CancelRequest, jobs.CancelResponse).job
        return info_of(job).state == "cancelled"

    def delete(self, *, purge: bool = False) -> Deletion:
        """Removes it for good, as `Client.delete` does."""
        return self._client._delete(jobs.DeleteRequest(id=self.id), purge)

    def retry(self, *, from_start: bool = False) -> Handle[R_co]:
        """Queues a failed or cancelled job again, with fresh attempts.

        It goes on after its finished steps, unless `from_start` drops those.
        """
        request = jobs.RetryRequest(id=self.id, from_start=from_start)
        response = self._client._connection.once("Jobs/Retry", request, jobs.RetryResponse)
        return Handle(self._client, response.answers[0].id, None, self._returns)

    def _call(self, method: str, request: Any, response: Any) -> Any:
        return self._client._connection.call(f"Jobs/{method}", request(id=self.id), response)


class Client:
    """Submits jobs and follows them. Threads, greenlets and forked children may share one.

    What is not given comes from WEIR_ADDRESS, WEIR_API_KEY, WEIR_TLS_CA, WEIR_TLS_CERT and
    WEIR_TLS_KEY. The last three are paths of PEM files. `patience` is how long a call goes on
    trying while the coordinator is away, up to 5 minutes.
    """

    def __init__(
        self,
        address: str | None = None,
        *,
        api_key: str | None = None,
        tls_ca: Path | None = None,
        tls_cert: Path | None = None,
        tls_key: Path | None = None,
        patience: Duration = 30,
    ) -> None:
        self._given = dict(
            address=address, api_key=api_key, tls_ca=tls_ca, tls_cert=tls_cert, tls_key=tls_key
        )
        self._patience = seconds(patience)
        if self._patience > 300:  # The coordinator remembers a request for twice that.
            raise ValueError("patience: the most is 5 minutes")
        self._links: PerProcess[Link] = PerProcess()
        _clients.add(self)

    def submit(self, call: Call[R], *, request_id: str = "") -> Handle[R]:
        """Submits a job, and returns once it is on disk. `task.submit(payload)` is short for this.

        It is sent again while the coordinator restarts, which never makes a second job. To be as
        safe when your own code repeats it within 10 minutes, give a `request_id`.
        """
        try:
            return self.submit_many([call], request_id=request_id)[0]
        except SomeRefused as refused:
            raise refused.answers[0] from None

    def submit_many(self, calls: Iterable[Call[R]], *, request_id: str = "") -> list[Handle[R]]:
        """Submits many jobs at little more than the cost of one. It may raise SomeRefused."""
        if not (calls := list(calls)):
            return []
        if any(call._large for call in calls):
            calls = self._link.uploaded(calls)
        inbox: Inbox[Response] = Inbox()
        with _tracing.submitting(calls[0].spec.type, len(calls)):
            responses = [inbox.get() for _ in range(self._link.send(calls, request_id, inbox.put))]
            return submitted(calls, responses, partial(Handle, self))

    def results(self, handles: Iterable[Handle[R]], timeout: Duration | None = None) -> list[R]:
        """Waits for many jobs at once, and raises as `Handle.result` does."""
        if (job := current_job.get(None)) and job._is_on_its_loop():
            raise Reject(
                "result() would block every async task; use `await job.gather([task.call(...)])`"
            )
        handles = list(handles)
        give_up_at = math.inf if timeout is None else time.monotonic() + seconds(timeout)
        inbox: Inbox[Ending] = Inbox()
        endings: dict[int, Any] = {}
        values: list[R] = []
        cached = values_at_hand(handles)
        cached |= self._fetch_cached([x for x in handles if x._call_again and x not in cached])
        link = self._link
        with waiting(link, [each for each in handles if each not in cached], inbox.put):
            for handle in handles:
                if handle in cached:
                    values.append(cached[handle])
                    continue
                while handle.id not in endings:
                    if not inbox.wait(give_up_at):
                        raise too_late(handle)
                    endings.update(inbox.take_all())
                values.append(value_of(link, handle, endings[handle.id]))
        return values

    @overload
    def handle(self, id: int, returns: type[R]) -> Handle[R]: ...
    @overload
    def handle(self, id: int) -> Handle[Any]: ...
    def handle(self, id: int, returns: Any = Any) -> Handle[Any]:
        """The job with this id."""
        return Handle(self, id, None, codec_for(returns))

    def send_signal(
        self,
        name: str,
        value: Any = None,
        *,
        type: str,
        key: str,
        tenant: str = "",
        request_id: str = "",
    ) -> int:
        """As `Handle.send_signal`, to the unfinished job that has this type and key."""
        request = signal_of(name, value, request_id, type=type, key=key, tenant=tenant)
        return self._link.send_signal(request)

    def jobs(self, **filter: Unpack[Filter]) -> Iterator[JobInfo]:
        """The jobs that match, newest first."""
        request = jobs.ListRequest(filter=self._filter(filter))
        pages = self._pages("Jobs/List", request, jobs.ListResponse)
        return (info_of(job) for page in pages for job in page.jobs)

    def count(self, **filter: Unpack[Filter]) -> int:
        """How many jobs match."""
        request = jobs.CountRequest(filter=self._filter(filter))
        pages = self._pages("Jobs/Count", request, jobs.CountResponse)
        return sum(page.count for page in pages)

    def cancel_all(self, **filter: Unpack[Filter]) -> int:
        """Cancels the unfinished jobs that match, and returns how many. Later ones are left alone."""
        request = jobs.CancelRequest(filter=self._filter(filter))
        pages = self._pages("Jobs/Cancel", request, jobs.CancelResponse)
        return sum(page.count for page in pages)

    def retry_all(self, *, from_start: bool = False, **filter: Unpack[Filter]) -> int:
        """Retries the failed jobs that match, or those of `state="cancelled"`. Returns how many."""
        request = jobs.RetryRequest(filter=self._filter(filter), from_start=from_start)
        pages = self._pages("Jobs/Retry", request, jobs.RetryResponse)
        return sum(each.outcome != jobs.Answer.REFUSED for page in pages for each in page.answers)

    def delete(self, *, purge: bool = False, **filter: Unpack[Filter]) -> Deletion:
        """Cancels the jobs that match, and returns once they are gone with all that they have left.

            client.delete(tenant="acme", purge=True)

        That takes in their values, logs, cache entries and versions, and the descendants that nobody
        else wants. `purge` also wipes them from the coordinator's files, and needs the role admin.
        """
        request = jobs.DeleteRequest(filter=self._filter(filter))
        if not request.filter.ByteSize():
            raise TypeError('delete() needs a filter, such as tenant="acme"; min_id=1 selects all')
        return self._delete(request, purge)

    def permit(
        self, *pools: str, priority: int = 0, tenant: str = "", timeout: Duration | None = None
    ) -> Permit:
        """As `weir.permit`, on this client's coordinator."""
        return Permit(self._endpoint(), pools, priority, tenant, timeout, self._patience)

    def set_pool(
        self, name: str, *, key: str = WHOLE_POOL, limit: int | None = None, rate: str | None = None
    ) -> None:
        """Changes a pool's limit, its rate or both, until `reset_pool`. It needs the role admin.

            client.set_pool("tokens", key="acme", rate="90000/1m")

        With `key`, it changes only that key of a `per_key` pool, or that tenant of a `per_tenant` one.
        """
        if limit is None and not rate:
            raise TypeError("set_pool() needs a limit or a rate")
        if limit is not None and limit < 1:
            raise ValueError(f"limit: the least is 1, not {limit}")
        request = admin.SetPoolRequest(name=name, key=self._key(key), limit=limit, rate=rate)
        self._connection.call("Admin/SetPool", request, admin.SetPoolResponse)

    def reset_pool(self, name: str, *, key: str = WHOLE_POOL) -> None:
        """Undoes `set_pool`. Without `key`, what was set for single keys stays."""
        request = admin.ResetPoolRequest(name=name, key=self._key(key))
        self._connection.call("Admin/ResetPool", request, admin.ResetPoolResponse)

    def set_schedule(
        self, name: str, call: Call[Any], **when: Unpack[ScheduleOptions]
    ) -> ScheduleInfo:
        """Adds or changes a schedule at run time, which needs the role admin."""
        if declare := call._declare:
            self._connection.patiently(lambda: self._link.submitter.declare([declare]))
        config = fill(ScheduleConfig(job=for_schedule(call)), when, ScheduleOptions)
        request = admin.SetScheduleRequest(name=name, config=config)
        response = self._connection.call("Admin/SetSchedule", request, admin.SetScheduleResponse)
        return schedule_info_of(response.schedule)

    def schedules(self) -> list[ScheduleInfo]:
        """All of them, in order of name."""
        request = admin.ListSchedulesRequest()
        pages = self._pages("Admin/ListSchedules", request, admin.ListSchedulesResponse)
        return [schedule_info_of(each) for page in pages for each in page.schedules]

    def pause_schedule(self, name: str) -> None:
        """It submits nothing until it is resumed."""
        self._control(name, "PAUSE")

    def resume_schedule(self, name: str) -> None:
        """Undoes `pause_schedule`."""
        self._control(name, "RESUME")

    def run_schedule(self, name: str) -> Handle[Any]:
        """Submits its job now."""
        return self.handle(self._control(name, "RUN").last.id)

    def remove_schedule(self, name: str) -> None:
        """Undoes `set_schedule`."""
        self._control(name, "REMOVE")

    def close(self) -> None:
        """Ends its calls and waits. If it is used again, it connects again."""
        for link in self._links.take_all():
            link.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _endpoint(self) -> Endpoint:
        return Endpoint.of(**self._given)

    @property
    def _link(self) -> Link:
        return self._links.get(lambda: Link(self._endpoint(), self._patience))

    @property
    def _connection(self) -> Connection:
        return self._link.connection

    def _fetch_cached(self, handles: Iterable[Submitted[Any]]) -> dict[Submitted[Any], Any]:
        """The results that fit their types. Each other handle becomes that of a fresh job."""
        values, stale = {}, {}
        for handle in handles:
            if call := handle._call_again:
                data = self._link.cached_result(handle)
                try:
                    values[handle] = handle._returns.decode(data)
                except ValueError:
                    stale[handle] = as_fresh(call)
        for handle, new in zip(stale, self.submit_many(stale.values()), strict=True):
            handle.id, handle.outcome = new.id, new.outcome
            handle._cached = handle._call_again = None
        return values

    def _delete(self, request: Any, purge: bool) -> Deletion:
        count = keys = 0
        for page in self._pages("Jobs/Delete", request, jobs.DeleteResponse):
            count, keys = count + page.count, keys + page.keys
            if page.next_page_token and page.stopping and not page.count:
                time.sleep(0.05)
        if not purge:
            return Deletion(count, keys, [])
        purged = self._connection.call("Admin/Purge", admin.PurgeRequest(), admin.PurgeResponse)
        return Deletion(count, keys, list(purged.remains))

    def _pages(self, method: str, request: Any, kind: type[M]) -> Iterator[M]:
        while True:
            page: Any = self._connection.call(method, request, kind)
            yield page
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    def _control(self, name: str, action: str) -> admin.Schedule:
        request = admin.ControlScheduleRequest(name=name, action=action)
        return self._connection.once(
            "Admin/ControlSchedule", request, admin.ControlScheduleResponse
        ).schedule

    def _key(self, key: str) -> str:
        """A variable that is not set, or an older coordinator, must not change the whole pool."""
        if key is WHOLE_POOL:
            return ""
        if not key:
            raise ValueError(f"key: is {key!r}; leave it out for the whole pool")
        connection = self._connection
        connection.patiently(lambda: require_resources(connection, "one key's limit or rate"))
        return key

    def _filter(self, filter: Mapping[str, Any]) -> Any:
        # A variable that is not set must not widen a cancel.
        for name, value in filter.items():
            if value is None or (name in _NEVER_EMPTY and not value):
                raise ValueError(f"{name}: is {value!r}; leave it out to select all")
        if "sequence" in filter:  # Nor must an older coordinator.
            self._connection.patiently(lambda: require_sequences(self._connection))
        return fill(jobs.Filter(), filter, Filter)


def close_all() -> None:
    """Then each reads WEIR_ADDRESS again."""
    for client in list(_clients):
        client.close()
