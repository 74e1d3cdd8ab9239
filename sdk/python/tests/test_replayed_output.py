"""What a handler emits over its runs. tests/sdk/streams_test.py has a real coordinator."""

import asyncio
import contextlib
import itertools
import threading

import pytest
import weir
from weir._session import Session
from weir.testing import run
from weir.v1.job_pb2 import Attempt, Chunk
from weir.v1.workers_pb2 import Ack, Hello, WorkResponse


def output_of(handler, **signals):
    run(weir.App().task(handler), signals=signals, output=(output := []))
    return output


def test_nothing_before_the_last_wait_is_emitted_again_even_if_it_differs():
    runs = itertools.count()

    async def handler(job):
        for _ in range(next(runs) + 1):
            job.emit(".")
        try:
            value = await job.wait_for_signal("n")
        finally:
            job.emit("finally")
        await job.sleep(1)
        job.emit(".")
        job.emit(value)

    assert output_of(handler, n=[7]) == [".", "finally", ".", 7]


def test_a_wait_that_is_gone_mutes_nothing_new():
    runs = itertools.count()

    async def handler(job):
        job.emit("a")
        if next(runs) == 0:
            await job.sleep(1)
        job.emit("a")
        await job.step("b", job.emit, "b")
        job.emit("c")

    assert output_of(handler) == ["a", "a", "b", "c"]


def test_a_step_that_a_wait_has_cut_short_goes_on_from_there():
    runs = itertools.count()

    async def handler(job):
        async def count():
            job.emit(1)
            has_begun.set()
            if next(runs) == 0:
                await asyncio.Future()
            job.emit(2)

        has_begun = asyncio.Event()
        step = asyncio.ensure_future(job.step("count", count))
        await has_begun.wait()
        try:
            await job.sleep(1)
        except weir.Stopped:
            step.cancel()  # As a TaskGroup does.
            raise
        await step

    assert output_of(handler) == [1, 2]


def test_a_plain_threads_chunks_belong_to_its_step():
    async def handler(job):
        def answer():
            (thread := threading.Thread(target=job.emit, args=["same"])).start()
            thread.join()

        await asyncio.gather(job.step("first", answer), job.sleep(1))
        await job.step("second", answer)

    assert output_of(handler) == ["same", "same"]


def test_the_limit_is_of_the_whole_output():
    def handler(job):
        with pytest.raises(weir.Reject, match="67108864"):
            for _ in range(64):
                job.emit(chunk)

    chunk = bytes(2**20)
    assert len(output_of(handler)) == 63


def test_a_batch_cannot_emit():
    with pytest.raises(weir.Reject, match="a batch task can't emit"):
        run(weir.App().task(name="b", batch=2)(lambda texts, job: job.emit(texts)), "a")


def test_run_times_out_or_fails_when_it_has_no_signal():
    async def handler(job):
        with contextlib.suppress(weir.SignalTimeout):
            while True:
                job.emit(await job.wait_for_signal("some", timeout="1d"))
        await job.wait_for_signal("last")

    assert output_of(handler, some=[None, b"\xff", "a"], last=[None]) == [None, b"\xff", "a"]
    with pytest.raises(LookupError, match="forever for 'last'"):
        output_of(handler)


def test_an_ack_waits_behind_the_chunks_that_the_window_holds_back():
    def sent():
        requests = list(iter(lambda: session.take_request(0), None))
        firsts = [each.first for request in requests for each in request.output]
        return firsts, requests[-1].flush_output, len(requests[-1].acks)

    session = Session(Hello())
    lease = {"number": 1, "length": {"seconds": 10}}
    session.receive(WorkResponse(lease=lease, grants=[{"token": 1}]), 0)
    for _ in range(6):
        session.output.add(1, Chunk(data=bytes(2**20)))
    session.finish(Ack(token=1, ending=Attempt.SUCCEEDED), 0)
    assert sent() == ([0, 1, 2, 3], True, 0)
    session.receive(WorkResponse(stored={1: 1}), 0)
    session.open(0)
    assert sent() == ([1, 2, 3, 4], True, 0)
    session.receive(WorkResponse(stored={1: 5}), 0)
    assert sent() == ([5], False, 1)
