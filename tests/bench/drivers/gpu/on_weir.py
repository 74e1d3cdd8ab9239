"""Weir's side, with every setting that the work doesn't call for left at its default."""

import contextlib
from collections.abc import Iterator

import weir
import weir.testing
from mock_gpu import BATCH, CAPACITY, Gpu, Job, Text, size_of, sleep_until

app = weir.App()
app.pool("tokens", limit=1_000_000)  # It only gives the texts their weights.


@app.resource
def gpu() -> Gpu:
    return Gpu()


@app.resource(size=size_of)
def weights(name: str) -> Iterator[None]:
    gpu().load(name)
    yield
    gpu().unload(name)


@app.task(resources=lambda job: [weights.of(name) for name in job.needs])
def infer(job: Job) -> None:
    sleep_until(gpu().launch(job))


@app.task(
    pools=lambda text: [f"tokens={text.tokens}"], batch={"max": BATCH, "across_tenants": True}
)
def embed(texts: list[Text]) -> list[int]:
    gpu().embed(texts)
    return [text.number for text in texts]


class Weir:
    def __init__(self, cleanup: contextlib.ExitStack) -> None:
        cleanup.enter_context(weir.testing.Coordinator())

    def worker(self, index: int) -> list[str]:
        return ["weir", "on_weir:app", "--capacity", str(CAPACITY), "--drain", "0s"]

    def submit(self, jobs: list[Job]) -> None:
        infer.submit_many(jobs)

    def submit_texts(self, texts: list[Text]) -> None:
        app.client.submit_many(embed.call(text, tenant=text.tenant) for text in texts)
