"""Signals, output and sequences in the Python SDK. The tasks are in streams.py."""

import asyncio
import itertools
import json
import os
import signal
import sys
import tempfile
import unittest
import urllib.error
import urllib.request
from pathlib import Path

import weir

from tests.harness.processes import PATIENCE, Process, eventually, main, run
from tests.sdk import streams as tasks

WEIR = os.environ["WEIR"]
SOURCE = Path(tasks.__file__).read_text()
fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open


def shown(chunks):
    """What a reader is left with."""
    chunks = list(chunks)
    restarts = [at for at, chunk in enumerate(chunks) if isinstance(chunk, weir.Restart)]
    return chunks[restarts[-1] + 1 :] if restarts else chunks


def take(stream, count):
    return list(itertools.islice(stream, count))


class Rig(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.home = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        os.environ.update(GATES=str(cls.home), WEIR_ADDRESS="127.0.0.1:0")
        cls.start_coordinator()
        cls.addClassCleanup(tasks.app.client.close)
        cls.start_worker(SOURCE)

    @classmethod
    def start(cls, *command):
        process = Process(*command, cwd=cls.home)
        cls.addClassCleanup(process.kill)
        return process

    @classmethod
    def start_coordinator(cls):
        flags = f"--data {cls.home}/data --listen {os.environ['WEIR_ADDRESS']} --http 127.0.0.1:0"
        cls.coordinator = cls.start(WEIR, "coordinator", *flags.split())
        os.environ["WEIR_ADDRESS"] = cls.coordinator.expect(r"is ready address=(\S+)")

    @classmethod
    def start_worker(cls, source):
        (cls.home / "release.py").write_text(source)
        cls.worker = cls.start(sys.executable, "-B", "-m", "weir", "release")

    def setUp(self):
        """A stream has no timeout of its own."""
        signal.signal(signal.SIGALRM, lambda *_: self.fail("it hangs"))
        signal.alarm(PATIENCE)
        self.addCleanup(signal.alarm, 0)

    def open_gate(self, name):
        (self.home / name).touch()

    def await_readers(self, count):
        def readers():
            return int(json.loads(run(WEIR, "stats", "--json")).get("output_readers", 0))

        eventually(f"there are {count} readers", lambda: readers() == count)

    def await_wait(self, handle, name):
        eventually(f"it waits for {name}", lambda: handle.info().awaited_signal == name)


class Calm(Rig):
    def test_a_loop_takes_signals_in_order_and_outlasts_one_that_does_not_fit(self):
        async def send():
            values = tasks.Review(1), "many", {"stars": 3}
            await asyncio.gather(
                *(tasks.reviews.asend_signal("review", x, key="k") for x in values)
            )

        handle = tasks.reviews.submit(key="k")
        asyncio.run(send())
        for _ in range(2):
            self.assertEqual(handle.send_signal("review", {"stars": 4}, request_id="r"), handle.id)
        expected = [1, '"many"', 3, 4]
        self.assertEqual((list(handle.stream()), handle.result()), (expected, expected))
        self.assertRaises(weir.Invalid, handle.send_signal, "review")

    def test_a_late_signal_is_for_the_next_wait(self):
        handle = tasks.impatient.submit(True)
        self.assertEqual(next(handle.stream()), "timed out")
        handle.send_signal("late", "kept")
        handle.send_signal("go")
        self.assertEqual((handle.result(PATIENCE), list(handle.stream())), ("kept", ["timed out"]))

    def test_an_uncaught_timeout_fails_the_job_at_once(self):
        handle = tasks.impatient.submit(False)
        with self.assertRaisesRegex(weir.JobFailed, "weir.SignalTimeout: the signal 'late'"):
            handle.result(PATIENCE)
        self.assertEqual(handle.info().attempts, 1)

    def test_a_retry_waits_again_for_a_value_that_did_not_fit_unless_it_now_fits(self):
        handle, mended = tasks.picky.submit_many(["never", "mended"])
        for each in handle, handle, mended:
            each.send_signal("ok", "maybe")
            with self.assertRaisesRegex(weir.JobFailed, "a retry waits for a new signal"):
                each.result(PATIENCE)
            if each is mended:
                self.open_gate("mended")
            each.retry()
        handle.send_signal("ok", True)
        self.assertEqual(list(handle.stream()), ["ask", True])
        self.assertEqual(list(mended.stream()), ["ask", "maybe"])

    def test_each_callback_url_takes_one_body_of_any_kind(self):
        handle = tasks.webhook.submit()
        first, second = next(handle.stream())
        fetch(first, b"\xff=1").close()
        with self.assertRaisesRegex(urllib.error.HTTPError, "404"):
            fetch(first, b"again")
        fetch(second, b"status=ok").close()
        self.assertEqual(handle.result(PATIENCE), (b"\xff=1", "status=ok"))

    def test_concurrent_branches_emit_each_chunk_once(self):
        handle = tasks.branches.submit()
        handle.send_signal("b", 2)
        handle.send_signal("a", 1)
        values = {"a": 1, "child": [4], "b": 2, "sleep": None, "step": None}
        expected = [text for k, v in values.items() for text in (f"{k} asks", f"{k} has {v}")]
        self.assertCountEqual(list(handle.stream()), [*expected, "in the step"])
        self.assertEqual(handle.result(), list(values.values()))

    def test_chunks_keep_their_kinds_and_a_failure_ends_the_stream(self):
        stream = (handle := tasks.kinds.submit()).stream()
        self.assertEqual(take(stream, 6), ["", '"é"', b"\xff", {"a": [1]}, None, {"stars": 5}])
        for why in "lone surrogate", "can't be sent as JSON", "limit of 1048576":
            self.assertIn(why, next(stream))
        self.assertRaisesRegex(weir.JobFailed, "failed: enough", next, stream)
        with fetch(handle.stream_url("1m")) as events:
            self.assertIn("data: null\n", events.read().decode())

    def test_threads_keep_their_own_order(self):
        chunks = list(tasks.threads.submit().stream())
        for name in "abc":
            self.assertEqual([n for each, n in chunks if each == name], list(range(1000)))

    def test_a_reader_that_lags_is_not_sent_everything_and_misses_nothing(self):
        stream = (handle := tasks.floods.submit()).stream()
        chunks = iter(stream)
        first = next(chunks)
        handle.result(PATIENCE)
        self.await_readers(0)
        self.assertTrue([first, *chunks] == [bytes([n]) * 2**20 for n in range(12)])

    def test_a_saved_steps_chunks_outlast_the_failure_of_one_beside_it(self):
        chunks = shown(tasks.side_by_side.submit().stream())
        self.assertCountEqual(chunks, ["saved in attempt 1", "attempt 2"])

    def test_a_stopped_job_emits_no_more(self):
        stream = (handle := tasks.stopped.submit()).stream()
        self.assertEqual(next(stream), "before")
        handle.cancel()
        self.assertRaisesRegex(weir.JobFailed, "was cancelled", next, stream)
        eventually("emit has raised", (self.home / "stopped").exists)

    def test_a_thousand_readers_leave_their_loops_and_go_on_later(self):
        async def read(stream, last):
            async for n in stream:
                if n == last:
                    return

        async def read_all():
            handle = await tasks.counts.asubmit("readers")
            streams = [handle.stream() for _ in range(1000)]
            await asyncio.gather(*(read(each, 99) for each in streams))
            await asyncio.to_thread(self.await_readers, 0)
            with self.assertRaises(asyncio.TimeoutError):
                await asyncio.wait_for(anext(streams[0]), 0.01)
            self.open_gate("readers")
            self.assertEqual(await asyncio.gather(*map(anext, streams)), [100] * 1000)
            return handle.id, streams[0].cursor

        id, cursor = asyncio.run(read_all())
        self.assertEqual(list(tasks.counts.handle(id).stream(cursor)), list(range(101, 200)))

    def test_a_sequence_keeps_its_order_and_joins_nothing(self):
        async def submit():
            texts = "flaky", "large" * 300_000, "same", "same"
            handles = await asyncio.gather(*(tasks.apply.asubmit(("one", x)) for x in texts))
            await tasks.app.async_client.results(handles, PATIENCE)

        asyncio.run(submit())
        tasks.app.client.results(tasks.apply.submit_many([("one", "same")] * 2), PATIENCE)
        self.assertEqual((self.home / "one").read_text(), "flaky large " + "same " * 4)
        self.assertEqual(len(set(tasks.applies.submit().result(PATIENCE))), 6)
        self.assertEqual((self.home / "children").read_text(), "flaky same same " * 2)

    def test_a_failure_holds_up_its_sequence(self):
        bad, held = tasks.apply.submit_many([("two", "bad"), ("two", "held")])
        self.assertRaises(weir.JobFailed, bad.result, PATIENCE)
        self.assertEqual((bad.info().blocks_sequence, held.info().behind), (True, bad.id))
        self.assertEqual(tasks.app.client.count(sequence="two"), 2)
        held.cancel()
        tasks.apply.submit(("two", "skips"), skip_failed=True).result(PATIENCE)


class Faults(Rig):
    def test_a_reader_and_a_job_outlast_a_kill_of_the_coordinator(self):
        chunks = iter(tasks.counts.submit("kill").stream())
        first = take(chunks, 100)
        self.coordinator.kill()
        self.open_gate("kill")
        eventually("the rest is emitted", (self.home / "kill emitted").exists)
        self.start_coordinator()
        self.assertEqual([*first, *chunks], list(range(200)))

    def test_the_handlers_process_dies_with_chunks_in_flight(self):
        chunks = iter(tasks.dies.submit().stream())
        self.assertEqual(take(chunks, 3), ["top", "saved", "attempt 1"])
        self.open_gate("die")
        rest = [each for each in chunks if each != "in flight"]
        self.assertEqual(rest, [weir.Restart(), "top", "saved", "attempt 2"])

    def test_waits_are_added_and_moved_by_a_deploy(self):
        handle = tasks.deployed.submit()
        for name in "ab":
            handle.send_signal(name, name)
        self.await_wait(handle, "c")
        self.worker.child.terminate()
        self.worker.child.wait()
        self.start_worker(SOURCE.replace('in "abc":\n        job', 'in "xbac":\n        job'))
        for name in "cx":
            handle.send_signal(name, name)
        self.assertEqual(list(handle.stream()), ["a?", "b?", "c?", "end"])
        self.assertEqual(handle.result(), {name: name for name in "abcx"})


if __name__ == "__main__":
    main()
