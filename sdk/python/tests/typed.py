"""For mypy alone: what an app's types come to. An ignore that is not needed is an error."""

from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass

import weir
from typing_extensions import assert_type

app = weir.App()


@dataclass
class Doc:
    path: str


@app.resource
async def model() -> float:
    return 1


@app.task(pools=["gpu"], batch=32, cache_for="7d")
def embed(chunks: list[str]) -> list[list[float]]:
    return [[model()] for _ in chunks]


@app.resource(size=14)
def base() -> Iterator[Doc]:
    yield Doc("base")


@app.resource(size=lambda key: len(key))
async def lora(key: str) -> AsyncIterator[int]:
    yield len(base().path + key)


@app.task(resources=lambda key: [base, lora.of(key)], batch={"max": 8, "across_tenants": True})
def adapt(keys: list[str]) -> list[int]:
    assert_type(base(), Doc)
    return [assert_type(lora(key), int) for key in keys]


@app.task
def split(doc: Doc) -> list[str]:
    return [doc.path]


@app.task(on_duplicate="replace", pools=lambda doc: [f"host:{doc.path}"])
async def index(doc: Doc, job: weir.Job) -> int:
    chunks = await job.step("split", doc.path.split)
    vectors = await job.gather(embed.call(chunk) for chunk in chunks)
    assert_type(vectors, list[list[float]])
    return len(vectors)


@app.task
async def nightly(job: weir.Job) -> None:
    assert_type(await (await index.asubmit(Doc("a"))).result(), int)


@app.task(sequence=lambda doc: doc.path)
async def review(doc: Doc, job: weir.Job) -> None:
    assert_type(await job.wait_for_signal("edited", Doc, timeout="1d"), Doc)
    async for chunk in (await nightly.asubmit(sequence=doc.path)).stream():
        job.emit(chunk)


app.schedule(nightly, cron="30 2 * * *")
assert_type(nightly.submit().result(), None)
assert_type(split.submit(Doc("a"), key="a").result(), list[str])
assert_type(app.client.submit(weir.call("other", 1, returns=Doc)).result(), Doc)
app.task(resources=[lora])  # type: ignore[list-item]
index.submit("a")  # type: ignore[arg-type]
index.submit(Doc("a"), priorty=1)  # type: ignore[call-arg]
