"""The worker protocol on plain stubs. The numbers are those of the rules in workers.proto."""

import asyncio
import logging
import os
import random
import socket
import time
import uuid
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable
from functools import partial

import grpc
from weir.v1.job_pb2 import Attempt
from weir.v1.workers_pb2 import Ack, Grant, Heartbeat, Hello, Lease, WorkRequest, WorkResponse
from weir.v1.workers_pb2_grpc import WorkersStub

ADDRESS = os.environ.get("WEIR_ADDRESS", "127.0.0.1:7430")
METADATA = [("x-api-key", os.environ.get("WEIR_API_KEY", ""))]
# Returns the result. It must not block the loop, and its work must end when it is cancelled.
Handler = Callable[[Grant], Coroutine[None, None, bytes]]


class Worker:
    def __init__(self, job_type: str, handler: Handler, slots: int = 4) -> None:
        name = f"{socket.gethostname()}:{os.getpid()}"
        self.hello = Hello(instance=uuid.uuid4().hex, name=name, types=[job_type], slots=slots)  # 1
        self.handler = handler
        self.running: dict[int, asyncio.Task[bytes]] = {}
        self.unconfirmed: dict[int, Ack] = {}
        self.stop_at = 0.0

    async def run(self) -> None:
        while True:  # 6. A new channel looks the name up again, and never reuses a dead socket.
            options = [("grpc.use_local_subchannel_pool", 1)]
            async with grpc.aio.insecure_channel(ADDRESS, options) as channel:
                try:
                    await self.converse(WorkersStub(channel))
                except grpc.RpcError as error:
                    logging.warning("reconnecting: %s", error.details())
                except TimeoutError:
                    logging.warning("reconnecting: the coordinator is silent")
            await asyncio.sleep(random.uniform(0.1, 0.5))

    async def converse(self, stub: WorkersStub) -> None:
        self.hello.stream_number += 1
        self.hello.held[:] = [*self.running, *self.unconfirmed]
        self.outbox: asyncio.Queue[WorkRequest | None] = asyncio.Queue()
        self.patience = 5.0
        outbox = self.outbox
        outbox.put_nowait(WorkRequest(hello=self.hello))
        for ack in self.unconfirmed.values():
            outbox.put_nowait(WorkRequest(acks=[ack]))

        async def requests() -> AsyncIterator[WorkRequest]:
            while request := await outbox.get():
                yield request

        responses = aiter(stub.Work(requests(), metadata=METADATA))
        try:
            while response := await asyncio.wait_for(anext(responses, None), self.patience):
                self.receive(response)
        finally:
            outbox.put_nowait(None)

    def receive(self, response: WorkResponse) -> None:
        self.check_lease()
        if response.HasField("lease"):
            self.renew(response.lease)
        for token in response.confirmed:
            self.unconfirmed.pop(token, None)
        for grant in response.grants:
            if time.monotonic() >= self.stop_at:  # 3
                self.acknowledge(Ack(token=grant.token, ending=Attempt.HANDED_BACK))
            else:  # 4
                self.running[grant.token] = task = asyncio.create_task(self.handler(grant))
                task.add_done_callback(partial(self.finish, grant.token))
        self.stop(stop.token for stop in response.stops)  # 5

    def renew(self, lease: Lease) -> None:
        loop, outbox = asyncio.get_running_loop(), self.outbox
        length = lease.length.ToNanoseconds() / 1e9
        if length:  # 3
            self.stop_at = lease.sent_at / 1e9 + 0.8 * length
            self.patience = length / 3
            loop.call_later(self.stop_at - time.monotonic() + 0.001, self.check_lease)
        loop.call_later(
            length / 8,
            lambda: outbox.put_nowait(  # 2
                WorkRequest(heartbeat=Heartbeat(heard=lease.number, sent_at=time.monotonic_ns()))
            ),
        )

    def check_lease(self) -> None:
        if time.monotonic() >= self.stop_at:
            self.stop(self.running)

    def stop(self, tokens: Iterable[int]) -> None:
        for task in map(self.running.get, tokens):
            if task and not task.cancelling():  # Twice would interrupt its clean-up.
                task.cancel()

    def finish(self, token: int, task: asyncio.Task[bytes]) -> None:
        del self.running[token]
        if task.cancelled() or task.cancelling():
            self.acknowledge(Ack(token=token, ending=Attempt.LOST))
        elif error := task.exception():
            self.acknowledge(Ack(token=token, ending=Attempt.FAILED, error=ascii(error)[:4096]))
        elif not isinstance(task.result(), bytes):
            self.acknowledge(Ack(token=token, ending=Attempt.FAILED, error="expected bytes"))
        else:  # One byte too many gets the job rejected. Far too many would break the stream.
            result = task.result()[: 2**20 + 1]
            self.acknowledge(Ack(token=token, ending=Attempt.SUCCEEDED, result=result))

    def acknowledge(self, ack: Ack) -> None:
        self.unconfirmed[ack.token] = ack
        self.outbox.put_nowait(WorkRequest(acks=[ack]))


async def shout(grant: Grant) -> bytes:
    return grant.job.raw.upper()


if __name__ == "__main__":
    asyncio.run(Worker("shout", shout).run())
