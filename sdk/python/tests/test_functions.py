"""Any callable is a task, and a resource is made where its kind of code expects."""

import asyncio
import functools
import signal
import sqlite3
import threading
from collections.abc import Awaitable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pytest
import weir
from weir.testing import Coordinator, run

if TYPE_CHECKING:
    from decimal import Context

app = weir.App()


@dataclass
class Box:
    size: int


def announced(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


def blocking(function):
    return functools.wraps(function)(lambda *args: asyncio.run(function(*args)))


def as_a_task(function):
    return functools.wraps(function)(lambda *args: asyncio.create_task(function(*args)))


def in_a_thread(function):
    @functools.wraps(function)
    async def wrapper(payload, **kwargs):
        return await asyncio.to_thread(function, payload, **kwargs)

    return wrapper


def with_factor(function):
    return functools.wraps(function)(lambda box: function(2, box))


def double(box: Box) -> Box:
    return Box(box.size * 2)


async def double_later(box: Box) -> Box:
    await asyncio.sleep(0)
    return double(box)


def scale(factor: "int | Context", box: Box) -> Box:
    return Box(box.size * factor)


def by_position(job: weir.Job, box: Box, /) -> Box:
    return double(box)


def by_name(*, box: Box, job: weir.Job | None = None) -> Box:
    return job and double(box)


def promise(box: Box) -> Awaitable[Box]:
    return double_later(box)


async def with_waits(box: Box, job: weir.Job) -> Box:
    doubled = await job.step("double", scale, 2, box)
    await job.sleep(0)
    return doubled


class Doubler:
    def __call__(self, box: "Box") -> "Box":
        return double(box)

    async def method(self, box: Box, job: weir.Job) -> Box:
        return double(box)


class AsyncDoubler:
    async def __call__(self, box: Box) -> Box:
        return double(box)


DOUBLERS = [
    app.task(name=name)(function)
    for name, function in {
        "announced": announced(double_later),
        "announced_waits": announced(announced(with_waits)),
        "blocking": blocking(double_later),
        "as_a_task": as_a_task(double_later),
        "in_a_thread": in_a_thread(double),
        "supplied": with_factor(scale),
        "partial": functools.partial(scale, 2),
        "partial_by_name": functools.partial(scale, factor=2),
        "async_partial": functools.partial(double_later),
        "by_position": by_position,
        "by_name": by_name,
        "promise": promise,
        "object": Doubler(),
        "async_object": AsyncDoubler(),
        "method": Doubler().method,
    }.items()
]


@app.task(pools=lambda days: [] if days in (30, 7, None) else ["unknown"])
def purge(days: int | None = 30) -> str:
    return repr(days)


app.schedule(purge, cron="0 3 * * *")


@app.task
@functools.cache
def cached(text: bytes = b"default") -> bytes:
    return text + b"!"


bare = app.task(name="bare")(lambda *args, **kwargs: double_later(Box(*args or [1])))


@app.resource
def connected() -> str:
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGUSR2, signal.SIG_DFL)
    return asyncio.run(asyncio.sleep(0, "connected"))


@app.resource
def maker() -> int:
    return threading.get_ident()


class Store:
    def __init__(self) -> None:
        self.connection = sqlite3.connect(":memory:")

    def ask(self) -> int:
        return self.connection.execute("select 1").fetchone()[0]


store = app.resource(Store)
together = threading.Barrier(3)


@app.resource
@announced
async def its_loop() -> asyncio.AbstractEventLoop:
    return asyncio.get_running_loop()


@app.task
def plain_user() -> list:
    return [connected(), maker() == threading.get_ident(), store().ask()]


@app.task
async def async_user() -> list:
    return [its_loop() is asyncio.get_running_loop(), store().ask()]


@app.task
def crowded(n: int) -> int:
    together.wait(60)
    return store().ask()


only_async = weir.App()
only_asyncs_maker = only_async.resource(
    lambda: asyncio.run(asyncio.sleep(0, threading.get_ident()))
)


@only_async.task
async def on_makers_thread() -> bool:
    asyncio.get_running_loop().stop()  # As some libraries do. It must not end the worker.
    await asyncio.sleep(0)
    return only_asyncs_maker() == threading.get_ident()


@pytest.fixture(scope="module")
def coordinator():
    with Coordinator() as coordinator:
        coordinator.start_worker("test_functions:app")
        yield coordinator


@pytest.fixture(params=["worker", "testing"])
def call(request, coordinator):
    return run if request.param == "testing" else lambda task, *args: task.submit(*args).result(60)


@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")
def test_every_kind_of_callable_keeps_its_hints_and_is_awaited(call):
    assert {task.name: call(task, Box(21)) for task in DOUBLERS} == {
        task.name: Box(42) for task in DOUBLERS
    }
    assert [call(bare), call(bare, 4)] == [{"size": 2}, {"size": 8}]


def test_a_default_applies_only_when_there_is_no_payload(call):
    assert [call(purge), call(purge, None), call(purge, 7)] == ["30", "None", "7"]
    assert [call(cached), call(cached, b"")] == [b"default!", b"!"]


def test_a_default_applies_however_the_job_came(coordinator, weir_command):
    assert coordinator.client.run_schedule("purge").result(60) == "30"
    assert coordinator.client.submit(weir.call("purge")).result(60) == "30"
    assert weir_command("submit", "purge", "--raw", "", "--wait").strip() == '"30"'


def test_resources_are_used_where_they_were_made(call):
    for _ in range(2):
        assert call(plain_user) == ["connected", True, 1]
        assert call(async_user) == [True, 1]


def test_an_async_test_may_run_a_task():
    async def test():
        return run(purge), run(async_user)

    run(plain_user)
    assert asyncio.run(test()) == ("30", [True, 1])


def test_each_thread_gets_its_own_sqlite_connection(coordinator):
    assert app.client.results(crowded.submit_many(range(3)), 60) == [1, 1, 1]


def test_with_only_async_tasks_the_loop_is_in_the_thread_of_plain_resources(coordinator):
    coordinator.start_worker("test_functions:only_async")
    assert on_makers_thread.submit().result(60)


def test_a_mistake_in_pools_is_named():
    with pytest.raises(TypeError, match="must return a list"):
        weir.App().task(pools=lambda _: "gpu")(double).call(Box(1))
    with pytest.raises(TypeError, match="pool_keys: host: takes a dict with one of field, host_of"):
        weir.App().task(pool_keys={"host": "url"})
