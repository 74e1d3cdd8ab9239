"""What a handler emits over its runs. tests/sdk/streams_test.py has a real coordinator."""

import asyncio
import contextlib
import itertools
import re
import threading

import pytest
import weir
from weir._attempt import Attempt as Run
from weir._session import Session
from weir.testing import run
from weir.v1.job_pb2 import Attempt, Chunk, Job, Outcomes
from weir.v1.workers_pb2 import Ack, Grant, Hello, WorkResponse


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


class Coordinator:
    """A model of what one keeps through a job's waits and retries."""

    def __init__(self):
        self.output, self.grant, self.kept = [], Grant(attempt=1), 0

    def run(self, *texts):
        """Each run takes the next text, or else the last. "|" parts a text into branches."""
        for self.source in [*texts, *texts[-1:] * 20]:
            task, before, self.kept = weir.App().task(self.handler, name="t"), len(self.output), 0
            ack = asyncio.run(Run(task, self.grant, self, {}).run_async())
            if ack.ending == Attempt.SUCCEEDED:
                return self.output
            if ack.ending == Attempt.WAITING:
                self.grant.checkpoint = ack.wait.checkpoint
                self.grant.waits += 1
            else:
                assert ack.ending == Attempt.FAILED, ack.error
                del self.output[before + self.kept :]
                self.grant.attempt += 1
        raise AssertionError(ack)

    async def handler(self, job):
        branches = [self.branch(job, text) for text in self.source.split("|")]
        await (asyncio.gather(*branches) if branches[1:] else branches[0])

    async def branch(self, job, text):
        for verb, _, name in (word.partition(":") for word in text.split()):
            if verb == "step":
                await job.step(name, job.emit, name)
            elif verb == "wait":
                await job.wait_for_signal(name)
            elif verb == "fail":
                assert job.attempt > 1
            else:
                job.emit(verb)

    def require(self, what):
        pass

    def emit(self, job, chunk):
        self.output.append(chunk.data.decode())

    def flush(self, job, count):
        pass

    def save(self, job, request):
        self.grant.checkpoint, self.kept = request.checkpoint, request.keep_output

    def outcomes(self, job, wait, position):
        """Too large for the journal to copy."""
        return Outcomes(page=[{"state": Job.SUCCEEDED, "result": bytes(2000)}])


# sdk/typescript/test/replay.test.mjs has the same stories.
@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["a wait:x b step:c d wait:x e"], "a b c d e"),
        (["a wait:x b step:c d fail e"], "a b c d e"),
        (["a b fail c"], "a b c"),
        (["a wait:x b", "new a wait:x b"], "a b"),
        (["a b wait:x c", "a wait:x c"], "a b c"),
        (["a b wait:x c", "a step:new b wait:x c"], "a b new c"),
        (["a b wait:x c", "a wait:new b wait:x c"], "a b c"),
        (["a wait:x b", "a b"], "a b"),
        (["a wait:x b wait:y c", "a wait:y b wait:x c"], "a b c"),
        (
            ["a wait:x b wait:y c", "a wait:x b wait:y c", "new a wait:x b step:s wait:y c"],
            "a b s c",
        ),
        (["wait:x b", "new wait:x b"], "b"),
        (["a wait:x b", "a wait:y b wait:z c"], "a b c"),
        (["a wait:x b", "a b wait:y c"], "a b c"),
        (["a wait:x b", "a step:c d"], "a c d"),
    ],
)
def test_no_chunk_is_lost_or_repeated_by_a_retry_or_a_deploy(texts, expected):
    assert Coordinator().run(*texts) == expected.split()


@pytest.mark.parametrize(
    "text",
    [
        "wait:x a wait:y b | c wait:z d wait:w e",
        "a fail b | c wait:x d",
        "fail a | step:b c",
        "wait:x | step:a | b wait:y c",
        "a step:b c wait:x d | e step:f g fail h | i wait:y j step:k l",
    ],
)
def test_branches_each_emit_once(text):
    assert sorted(Coordinator().run(text)) == sorted(re.findall(r"\b[a-l]\b", text))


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
