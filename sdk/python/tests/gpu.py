"""Apps whose models live on a mock GPU, which has room for 20."""

import asyncio
import contextlib
import logging
import os
import subprocess
import sys
import time
from pathlib import Path

import weir
from tasks import note


def wait_for(name):
    while not Path(os.environ["NOTES"], name).exists():
        time.sleep(0.01)


class Model:
    """Like a real one, it is in a cycle of references, and only the collector frees it."""

    used = 0

    def __init__(self, name, size):
        if Model.used + size > 20:
            note("gpu", f"OVERFILLED by {name}")
        Model.used += size
        self.name, self.size, self.itself = name, size, self
        note("gpu", f"+{name}")

    def __del__(self):
        Model.used -= self.size
        note("gpu", f"-{self.name}")


app = weir.App()
app.pool("tokens", rate="1000/1d", burst=1000)
app.pool("seats", limit=1, per_tenant=True)


@app.resource
def tokenizer():
    yield "words"
    note("exit", "tokenizer")


@app.resource
async def session():
    yield "open"
    note("exit", "session")


@app.resource(size=14)
def plain():
    return Model("plain", 14)


@app.resource(size=14)
async def awaited():
    return await asyncio.to_thread(Model, "awaited", 14)


@app.resource(size=14)
def yielded():
    yield Model("yielded", 14)
    note("left-for-empty-cache", Model.used)


@app.resource(size=14)
async def streamed():
    task = asyncio.current_task()
    yield Model("streamed", 14)
    assert asyncio.current_task() is task


MODELS = {each.__name__: each for each in (plain, awaited, yielded, streamed)}


@app.task(resources=lambda ask: [MODELS[ask[0]]], max_attempts=1, on_duplicate="allow")
def infer(ask: tuple[str, bool]) -> int:
    model = MODELS[ask[0]]()
    if ask[1]:
        raise ValueError(f"the traceback keeps {model.name}")
    return os.getpid()


@app.resource(size=14)
def damaged():
    model = Model("damaged", 14)
    raise OSError(f"the weights of {model.name} are cut short")


@app.task(resources=[damaged], max_attempts=1)
def use_damaged() -> None:
    pass


@app.resource(size=1)
def missing(key):
    raise FileNotFoundError(key)


@app.task(resources=lambda key: [missing.of(key)], max_attempts=1)
def use_missing(key: str) -> None:
    pass


@app.resource(size=10)
def base():
    return Model("base", 10)


@app.resource(size=lambda key: 10 if key == "big" else 5)
def lora(key):
    under = base().name
    yield Model(f"{key} on {under}", 10 if key == "big" else 5)
    base()


@app.task(resources=lambda key: [base, lora.of(key)], max_attempts=1)
async def adapt(key: str) -> str:
    return lora(key).name


@app.task(resources=lambda key: [base, lora.of(key)], cache_for="1h")
def cached(key: str) -> str:
    return os.urandom(8).hex()


@app.task(resources=[base], max_attempts=1)
def use_base() -> str:
    return base().name


@app.task(resources=lambda _: [base, "plain=1"])
def understate() -> None:
    pass


@app.task(resources=[base], max_attempts=1)
def stray() -> None:
    plain()


@app.resource(size=1)
def slow(key):
    note(f"loading-{key}")
    wait_for(f"go-{key}")
    return key


@app.task(resources=lambda ask: [slow.of(ask[0])], timeout=1, max_attempts=1)
def after_slow(ask: tuple[str, int]) -> int:
    return os.getpid()


@app.resource(size=20)
def server():
    """It takes a moment to exit, and its unload doesn't wait."""
    script = "import sys, time; sys.stdin.read(); time.sleep(0.3); open(sys.argv[1], 'a').write('-server\\n')"
    command = [sys.executable, "-c", script, Path(os.environ["NOTES"], "gpu")]
    process = subprocess.Popen(command, stdin=subprocess.PIPE)
    yield process
    process.stdin.close()


@app.task(resources=[server])
def serve(lingers: bool, job: weir.Job) -> int:
    if lingers:
        note("serving")
        job.stopping.wait()
    assert server().poll() is None
    return server().pid


@app.task(
    batch={"max": 3, "wait": "1h", "max_weight": {"tokens": 100}, "across_tenants": True},
    pools=lambda text: [f"tokens={len(text)}"],
    max_attempts=2,
    backoff={"initial": 0.01},
)
def embed(texts: list[str], job: weir.Job) -> list[str]:
    logging.warning("embedding %s", texts)
    note("embedded", len(texts))
    if "bad" in texts:
        raise ValueError(f"one of {texts} is bad")
    job.used(tokens=1000)
    job.used(tokens=1)
    if len(set(job.tenants)) > 1:
        with contextlib.suppress(RuntimeError):
            return [job.tenant for _ in texts]
    return [f"{tenant}:{text}" for tenant, text in zip(job.tenants, texts, strict=True)]


@app.task
async def embed_all(asks: list[tuple[str, str]], job: weir.Job) -> list[str]:
    calls = (embed.call(text, tenant=tenant) for tenant, text in asks)
    return [str(each) for each in await job.gather(calls, return_exceptions=True)]


faulty = weir.App()
kept = []


@faulty.resource(size=14)
def flawed(how):
    model = Model(how, 14)
    if how == "slow":
        wait_for("go-on")
    if how == "crashes":
        os._exit(3)
    if how == "hangs":
        wait_for("never")
    yield how
    if how.startswith("unload"):
        kept.append(model)
    if how == "unload-raises":
        raise OSError("the device is busy")
    if how == "unload-hangs":
        wait_for("never")


@faulty.resource(size=14)
def leaked():
    kept.append(model := Model("leaked", 14))
    return model


class Session:
    pass


@faulty.resource(size=14)
def shared(key):
    kept.append(session := Session())
    yield session


@faulty.task(resources=lambda key: [shared.of(key)])
def use_shared(key: str) -> int:
    return os.getpid()


def note_leak(record):
    if "has leaked" in record.getMessage():
        note("leaks", record.getMessage().partition(",")[0])
    return True


logging.getLogger("weir").addFilter(note_leak)


@faulty.task(resources=lambda how: [leaked if how == "leaked" else flawed.of(how)], max_attempts=1)
def try_out(how: str) -> int:
    return os.getpid()


@faulty.task(resources=[flawed.of("hangs")], load_timeout=0.3, max_attempts=1)
def hang() -> None:
    pass
