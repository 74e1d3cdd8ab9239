"""The app of streams_test.py. A handler is held until the test makes a file in the folder GATES."""

import asyncio
import os
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import weir

app = weir.App()
task = app.task(on_duplicate="allow", backoff={"initial": "1ms"})


def gate(name):
    while not Path(os.environ["GATES"], name).exists():
        time.sleep(0.005)


@dataclass
class Review:
    stars: int


@app.task
async def reviews(job: weir.Job) -> list:
    heard = []
    while len(heard) < 4:
        try:
            heard.append((await job.wait_for_signal("review", Review)).stars)
        except weir.InvalidSignal as error:
            heard.append(error.data.decode())
        job.emit(heard[-1])
    return heard


@task
async def impatient(catches: bool, job: weir.Job) -> str:
    try:
        await job.wait_for_signal("late", timeout="1ms")
    except weir.SignalTimeout:
        if not catches:
            raise
        job.emit("timed out")
        await job.wait_for_signal("go")
        return await job.wait_for_signal("late")
    return "in time"


@task
async def picky(name: str, job: weir.Job) -> None:
    await job.step("ask", job.emit, "ask")
    is_mended = Path(os.environ["GATES"], name).exists()
    async with asyncio.TaskGroup() as group:
        wait = group.create_task(job.wait_for_signal("ok", str if is_mended else bool))
    job.emit(wait.result())


@task
async def webhook(job: weir.Job) -> tuple[bytes, str]:
    await job.step("ask", lambda: job.emit([job.callback_url("done") for _ in range(2)]))
    return await job.wait_for_signal("done"), await job.wait_for_signal("done", str)


@task
def double(n: int) -> int:
    return 2 * n


@task
async def branches(job: weir.Job) -> list:
    async def branch(name, wait):
        job.emit(f"{name} asks")
        value = await wait()
        job.emit(f"{name} has {value}")
        return value

    return await asyncio.gather(
        branch("a", lambda: job.wait_for_signal("a")),
        branch("child", lambda: job.gather([double.call(2)])),
        branch("b", lambda: job.wait_for_signal("b")),
        branch("sleep", lambda: job.sleep("1ms")),
        branch("step", lambda: job.step("step", lambda: job.emit("in the step"))),
    )


@task
async def deployed(job: weir.Job) -> dict:
    heard = {}
    for name in "abc":
        job.emit(f"{name}?")
        heard[name] = await job.wait_for_signal(name)
    job.emit("end")
    return heard


@task
def kinds(job: weir.Job) -> None:
    for chunk in "", '"é"', b"\xff", {"a": [1]}, None, Review(5):
        job.emit(chunk)
    for chunk in "\ud800", object(), "x" * (2**20 + 1):
        try:
            job.emit(chunk)
        except weir.Reject as error:
            job.emit(str(error))
    raise weir.Reject("enough")


@task
def counts(name: str, job: weir.Job) -> None:
    """The chunks from 100 on are emitted after the gate `name`."""
    for n in range(200):
        if n == 100:
            gate(name)
        job.emit(n)
    Path(os.environ["GATES"], f"{name} emitted").touch()


@task
def floods(job: weir.Job) -> None:
    for n in range(12):
        job.emit(bytes([n]) * 2**20)


@task
def threads(job: weir.Job) -> None:
    def count(name):
        for n in range(1000):
            job.emit([name, n])

    for thread in (all := [threading.Thread(target=count, args=[name]) for name in "abc"]):
        thread.start()
    for thread in all:
        thread.join()


@task
async def dies(job: weir.Job) -> None:
    def answer():
        job.emit(f"attempt {job.attempt}")
        if job.attempt == 1:
            gate("die")
            for _ in range(1000):
                job.emit("in flight")
            os._exit(1)

    job.emit("top")
    await job.step("saved", job.emit, "saved")
    await job.step("answer", answer)


@task
async def side_by_side(job: weir.Job) -> None:
    has_emitted, is_saved = asyncio.Event(), asyncio.Event()

    async def quick():
        await job.step("quick", has_emitted.wait)
        await job.step("emits", job.emit, f"saved in attempt {job.attempt}")
        is_saved.set()

    async def slow():
        job.emit(f"attempt {job.attempt}")
        has_emitted.set()
        await is_saved.wait()
        assert job.attempt > 1

    await asyncio.gather(quick(), job.step("slow", slow))


@task
def stopped(job: weir.Job) -> None:
    job.emit("before")
    job.stopping.wait()
    try:
        job.emit("after")
    except weir.Stopped:
        Path(os.environ["GATES"], "stopped").touch()


@app.task(sequence=lambda event: event[0], cache_for="1h", backoff={"initial": "20ms"})
def apply(event: tuple[str, str], job: weir.Job) -> int:
    if event[1] == "bad":
        raise weir.Reject("bad")
    assert event[1] != "flaky" or job.attempt > 1
    with Path(os.environ["GATES"], event[0]).open("a") as file:
        file.write(f"{event[1][:5]} ")
    return job.id


@task
async def applies(job: weir.Job) -> list[int]:
    calls = [apply.call(("children", text)) for text in ("flaky", "same", "same")]
    return await job.gather(calls) + await job.gather(calls)
