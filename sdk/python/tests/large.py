"""An app whose values are too large for a message."""

import base64
import random
from typing import BinaryIO

import weir
from tasks import note

MIB = 1 << 20

app = weir.App()
app.pool("customer", limit=1, per_key=True)
app.pool("host", limit=1, per_key=True)


@app.task(cache_for="1h", revision="1")
def reverse(data: bytes) -> bytes:
    return data[::-1]


@app.task
async def shout(text: str) -> str:
    return text.upper()


@app.task(batch=64, batch_wait="100ms")
def fill(sizes: list[int]) -> list[bytes]:
    return [b"\xff" * size for size in sizes]


@app.task(
    pools=["customer", "host"],
    pool_keys={"customer": {"field": "org.id"}, "host": {"host_of": "url"}},
)
def keyed(payload: dict, job: weir.Job) -> list[str]:
    return list(job._grant.job.pools)


@app.task(cache_for="1h", revision="1")
def same_file(file: BinaryIO) -> BinaryIO:
    return file


@app.task
async def passing_on(file: BinaryIO, job: weir.Job) -> BinaryIO:
    return (await job.gather([same_file.call(file)]))[0]


def noise(seed: str, size: int) -> str:
    """It is not worth compressing."""
    return base64.b64encode(random.Random(seed).randbytes(size)).decode()[:size]


def make(name: str, size: int) -> str:
    note(name)
    return noise(name[-1], size)


@app.task
async def stepping(sizes: list[int], job: weir.Job) -> list[list[int]]:
    """Returns the sizes of its checkpoint's blobs, and its steps' values in short."""
    values = []
    for n, size in enumerate(sizes):
        values.append(await job.step(str(n), make, f"step-{job.id}-{n}", size))
        await job.sleep("1ms")
    assert values == [noise(str(n)[-1], size) for n, size in enumerate(sizes)]
    return [[blob.size // 100_000 for blob in job._grant.checkpoint_blobs], list(map(len, values))]


@app.task
async def parent(size: int, job: weir.Job) -> str:
    [small, large] = await job.gather([shout.call("a"), shout.call("é" * size)])
    await job.sleep("1ms")
    return small + large


@app.task
async def on_file(file: weir.File, job: weir.Job) -> int:
    text = await job.step("read", file.path.read_text)
    await job.sleep("1ms")
    return len(note("file-length", len(text)))
