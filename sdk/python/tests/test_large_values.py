import asyncio
import io
import os
import random

import large
import pytest
import weir
from large import MIB
from weir.testing import Coordinator, run


@pytest.fixture(scope="module", autouse=True)
def served(notes):
    with Coordinator("max_value: 8MiB") as coordinator:
        coordinator.start_worker("large:app")
        yield coordinator


def test_payloads_results_and_cached_results():
    data = random.randbytes(3 * MIB + 1)
    handle = large.reverse.submit(data)
    assert handle.result(60) == data[::-1]
    assert handle.info(payload=True).payload == data
    again = large.reverse.submit(data)
    assert (again.outcome, again.id) == ("cached", handle.id)
    assert again.result(60) == data[::-1]


def test_values_at_the_limit_of_a_message():
    for size in MIB, MIB + 1:
        assert large.reverse.submit(b"\xff" * size).result(60) == b"\xff" * size


@pytest.mark.parametrize(
    "data",
    [b"", b"[1]", b"\xff" * (MIB + 1), b'{"$weir":"bytes","base64":"%s"}' % (b"AAAA" * MIB)],
    ids=len,
)
def test_open_files(data):
    (file := io.BytesIO()).write(data)
    assert large.passing_on.submit(file).result(60).read() == data
    assert run(large.passing_on, file).read() == data
    cached = large.same_file.submit(file)
    assert (cached.outcome, cached.result(60).read()) == ("cached", data)
    by_name = large.app.client.submit(weir.call("same_file", file, returns=bytes))
    assert by_name.result(60) == data


def test_a_file_must_be_open_for_bytes_and_may_be_a_pipe():
    reader, writer = os.pipe()
    os.write(writer, b"piped")
    os.close(writer)
    with open(reader, "rb") as pipe, open(__file__) as text:
        assert large.same_file.submit(pipe).result(60).read() == b"piped"
        with pytest.raises(ValueError, match=r'payload: must be a file.*"rb"'):
            large.same_file.call(text)
    with pytest.raises(ValueError, match=r"payload: must be a file.*closed"):
        large.same_file.call(pipe)


def test_json_from_async_code():
    async def main():
        small, big = await large.shout.asubmit_many(["a", "é" * MIB])
        assert await large.app.async_client.results([small, big], 60) == ["A", "É" * MIB]
        assert (await big.info(payload=True)).payload == "é" * MIB

    asyncio.run(main())


def test_a_batch_whose_results_are_too_large_for_one_ack():
    sizes = [2 * MIB, *range(MIB - 36, MIB)]
    results = large.app.client.results(large.fill.submit_many(sizes), 60)
    assert [each.count(255) for each in results] == sizes


def test_children_and_their_outcomes():
    assert large.parent.submit(MIB).result(60) == run(large.parent, MIB) == "A" + "É" * MIB


def test_steps_are_stored_once(notes):
    sizes = [3_000_000, 10, *[400_000] * 7]
    handle = large.stepping.submit(sizes)
    assert handle.result(60) == run(large.stepping, sizes) == [[30, 12, 12], sizes]
    assert [notes(f"step-{handle.id}-{n}") for n in range(9)] == [["x"]] * 9


def test_a_files_steps(tmp_path, notes, weir_command):
    (tmp_path / "a.md").write_text("x" * 2 * MIB)
    weir_command("watch", tmp_path, "--type", "on_file", "--once", "--settle", "0s")
    assert notes("file-length") == [str(2 * MIB)]


def test_pool_keys_go_with_the_job():
    payload = {"org": {"id": 7}, "url": "https://Example.com:443/a", "text": "x" * MIB}
    assert large.keyed.submit(payload).result(60) == ["customer:7", "host:example.com"]
    with pytest.raises(weir.Invalid, match="pool_keys"):
        large.keyed.submit({"text": "x" * MIB})


def test_a_value_over_max_value_says_so():
    with pytest.raises(weir.Invalid, match=r"the payload can't be stored.*max_value"):
        large.reverse.submit(bytes(9 * MIB))
    for what, handle in {
        "the result": large.fill.submit(9 * MIB),
        "the step '0'": large.stepping.submit([9 * MIB]),
        "the payload at 1": large.parent.submit(5 * MIB),
    }.items():
        with pytest.raises(weir.JobFailed, match=f"{what} can't be stored.*max_value"):
            handle.result(60)
        assert handle.info().attempts == 1
