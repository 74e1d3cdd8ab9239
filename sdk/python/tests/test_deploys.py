"""Each test has real releases of an app, in folders of their own."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass

import pytest
import weir
from weir._checkpoint import Checkpoint
from weir._gather import digest_of
from weir._journal import Journal
from weir.testing import Coordinator
from weir.v1.workers_pb2 import Grant

COMMON = """
import dataclasses, os, weir
from tasks import note
app = weir.App()

def once(name: str) -> str:
    return "+".join(note(os.environ["TEST"] + name, name))

@app.task(on_duplicate="allow")
def work(name: str) -> str:
    return once(name)
"""

# A wait for `gate` lasts until the test cancels that child, which no worker serves.
INDEX = """
@app.task(revision="MODEL", cache_for="1h")
def embed(text: str) -> str:
    return text + " by MODEL"

@app.task
async def index(text: str, job: weir.Job) -> list[str]:
    await job.step("split", once, "split " + text)
    first = await job.gather([embed.call(text + "1")])
    calls = [weir.call("gate", text), embed.call(text + "2"), embed.call(text + "3", delay=DELAY)]
    _, *second = await job.gather(calls, return_exceptions=True)
    return first + second + await job.gather([embed.call(text + "4")])
"""


class Site:
    def __init__(self, client, folder, eventually):
        self.client, self._folder, self._eventually = client, folder, eventually
        self.workers = []

    def deploy(self, source):
        (folder := self._folder / str(len(self.workers))).mkdir()
        (folder / "release.py").write_text(COMMON + source)
        path = os.pathsep.join(map(os.path.abspath, sys.path))
        worker = subprocess.Popen(
            [sys.executable, "-m", "weir", "release:app"],
            cwd=folder,
            env=os.environ | {"PYTHONPATH": path, "TEST": self._folder.name},
            stderr=subprocess.PIPE,
            text=True,
        )
        self.workers.append(worker)
        assert any("connected to the coordinator" in line for line in worker.stderr)
        return worker

    def deploy_model(self, model, delay=0):
        return self.deploy(INDEX.replace("MODEL", model).replace("DELAY", str(delay)))

    def stop(self, worker):
        worker.terminate()
        worker.communicate(timeout=60)

    def submit_until_gate(self, type, payload, succeeded=0):
        before = self.client.count(state="succeeded")
        handle = self.client.submit(weir.call(type, payload))
        self._eventually(lambda: self.client.count(type="gate", unfinished=True))
        self._eventually(lambda: self.client.count(state="succeeded") == before + succeeded)
        return handle

    def finish(self, handle):
        def has_ended():
            self.client.cancel_all(type="gate")
            return handle.info().finished_at

        self._eventually(has_ended)
        return handle.result(60)


@pytest.fixture
def site(tmp_path, eventually):
    with Coordinator() as coordinator:
        yield (site := Site(coordinator.client, tmp_path, eventually))
        for worker in site.workers:
            if worker.returncode is None:
                site.stop(worker)


def all_by(model, text):
    return [f"{text}{n} by {model}" for n in range(1, 5)]


def test_a_rolling_deploy_and_a_rollback_mix_no_revisions(site, notes, tmp_path):
    site.deploy_model("old")
    handle = site.submit_until_gate("index", "a", succeeded=3)
    new = site.deploy_model("new")
    assert site.finish(handle) in (all_by("old", "a"), all_by("new", "a"))

    # What the command line submits has no revision, so it gets the newest.
    assert site.client.submit(weir.call("embed", "b")).result(60) == "b by new"
    site.stop(site.workers[0])
    handle = site.submit_until_gate("index", "c", succeeded=3)
    site.deploy_model("old")
    site.stop(new)
    assert site.finish(handle) == all_by("old", "c")
    assert [notes(f"{tmp_path.name}split {text}") for text in "ac"] == [["split a"], ["split c"]]


def test_a_deploy_while_scaled_to_zero_mixes_no_revisions(site):
    old = site.deploy_model("old", delay=3600)
    handle = site.submit_until_gate("index", "a", succeeded=2)
    site.stop(old)
    site.client.cancel_all(type="gate")
    [delayed] = site.client.jobs(type="embed", unfinished=True)
    site.client.handle(delayed.id).cancel()
    site.deploy_model("new")
    assert site.finish(handle) == all_by("new", "a")


def test_one_wait_with_results_of_two_revisions_is_made_again(site):
    source = """
@app.task(revision="MODEL")
def embed(text: str) -> str:
    return text + " by MODEL"

@app.task
async def index(gate: int, job: weir.Job) -> list[str]:
    late = weir.call("embed", "b", after=[gate], even_if_failed=True)
    return await job.gather([weir.call("embed", "a"), late, work.call("other")])
"""
    old = site.deploy(source.replace("MODEL", "old"))
    gate = site.client.submit(weir.call("gate"))
    handle = site.submit_until_gate("index", gate.id, succeeded=2)
    site.deploy(source.replace("MODEL", "new"))
    assert site.finish(handle) == ["a by new", "b by new", "other"]
    assert (site.client.count(type="embed"), old.poll()) == (3, None)


@pytest.mark.parametrize("child", ["embed.call", "lambda text: weir.call('embed', text)"])
def test_a_step_runs_again_only_if_it_followed_another_revisions_results(site, child):
    source = """
@app.task(revision="MODEL")
def embed(text: str) -> str:
    return text + " by MODEL"

def check(vector: str) -> None:
    raise ValueError(vector)

@app.task
async def index(text: str, job: weir.Job) -> list[str]:
    seen, child = [await job.step("before", once, "before")], CHILD
    [vector] = await job.gather([child(text)])
    seen.append(await job.step("after", lambda: once("after") + " " + vector))
    try:
        await job.step("failing", check, vector)
    except ValueError as error:
        seen.append(str(error))
    await job.gather([weir.call("gate", text)], return_exceptions=True)
    return seen + await job.gather([child("last")])
""".replace("CHILD", child)
    old = site.deploy(source.replace("MODEL", "old"))
    handle = site.submit_until_gate("index", "a", succeeded=1)
    site.stop(old)
    same_model = site.deploy(source.replace("MODEL", "old") + "# Another release.")
    assert site.finish(handle) == ["before", "after a by old", "a by old", "last by old"]

    handle = site.submit_until_gate("index", "b", succeeded=1)
    site.stop(same_model)
    site.deploy(source.replace("MODEL", "new"))
    seen = ["before+before", "after+after+after b by new", "b by new", "last by new"]
    assert site.finish(handle) == seen


def test_a_cached_result_that_goes_as_the_wait_begins_is_computed_again(site):
    """The step holds the run open after the first 1,000 children have been staged."""
    site.deploy("""
import asyncio

@app.task(cache_for="1h", batch=1000)
def embed(numbers: list[int]) -> list[int]:
    return numbers

async def hold(job: weir.Job) -> None:
    while not job._made_steps.is_waiting:
        await asyncio.sleep(0.01)
    await asyncio.to_thread(app.client.delete, type="embed")

@app.task
async def index(job: weir.Job) -> int:
    calls = map(embed.call, range(1001))
    return sum((await asyncio.gather(job.step("hold", hold, job), job.gather(calls)))[1])
""")
    site.client.submit(weir.call("embed", 7)).result(60)
    assert site.client.submit(weir.call("index")).result(60) == sum(range(1001))
    assert site.client.count(type="embed") == 1001


def test_steps_and_waits_may_be_added_removed_and_reordered(site):
    old = site.deploy("""
@app.task
def first(numbers: list[int]) -> int:
    return numbers[0]

@app.task
async def flow(_: int, job: weir.Job):
    await job.step("gone", once, "gone")
    await job.step("kept", once, "kept")
    await job.gather([work.call("removed")])
    await job.gather([work.call("moved")])
    await job.gather([first.call([1, 2])])
    await job.gather([work.call("a"), work.call("b"), weir.call("gate")], return_exceptions=True)
""")
    handle = site.submit_until_gate("flow", 0, succeeded=5)
    site.stop(old)
    site.deploy("""
@app.task
def first(numbers: list[int]) -> int:
    return numbers[0]

@app.task
async def flow(_: int, job: weir.Job):
    seen = [await job.step("new", once, "new"), await job.step("kept", once, "kept")]
    seen += await job.gather([])
    await job.sleep("1ms")
    seen += await job.gather([work.call("c"), work.call("b"), work.call("a")])
    seen += await job.gather([first.call([2, 1])])
    return seen + await job.gather([work.call("moved")])
""")
    assert site.finish(handle) == ["new", "kept", "c", "b", "a", 2, "moved"]


@dataclass
class Summary:
    words: int
    letters: int


def test_results_that_no_longer_fit_are_computed_again(site):
    source = """
@dataclasses.dataclass
class Summary:
    words: int
    FIELD

def make(text: str) -> Summary:
    return Summary(*[len(text.split()), len(text)][: len(dataclasses.fields(Summary))])

app.task(name="summarize", cache_for="1h")(make)

@app.task
async def report(text: str, job: weir.Job):
    return await job.gather([app.tasks["summarize"].call(text), work.call(text)])

@app.task
async def stepped(text: str, job: weir.Job):
    summary = await job.step("make", make, text)
    await job.gather([weir.call("gate")], return_exceptions=True)
    return summary
"""
    old, client = site.deploy(source.replace("FIELD", "")), site.client
    client.results(client.submit_many(weir.call("summarize", x) for x in ("a b", "c")), 60)
    stepped = site.submit_until_gate("stepped", "d")
    site.stop(old)
    site.deploy(source.replace("FIELD", "letters: int"))

    handle = client.submit(weir.call("summarize", "a b", returns=Summary))
    assert handle.outcome == "cached"
    assert (handle.result(60), handle.outcome) == (Summary(2, 3), "created")
    assert client.submit(weir.call("summarize", "a b", fresh=True)).outcome == "created"
    assert client.submit(weir.call("report", "c")).result(60) == [{"words": 1, "letters": 1}, "c"]
    with pytest.raises(weir.WeirError, match="the result of job"):
        client.submit(weir.call("summarize", "c", returns=int)).result(60)

    with pytest.raises(weir.JobFailed, match="the step 'make' has finished, and its value no"):
        site.finish(stepped)
    assert site.finish(stepped.retry(from_start=True)) == {"words": 1, "letters": 1}


def test_a_steps_failure_is_replayed_only_after_a_wait(site):
    site.deploy("""
import asyncio

class Declined(Exception):
    def __init__(self, code, *, response):
        super().__init__(f"declined with {code}")
        self.code, self.response = code, response

def charge(how: str) -> str:
    class Unknown(Exception): ...
    if "+" in (tries := once(how)):
        return tries
    raise {"own": Declined(51, response=object()), "local": Unknown()}.get(how) or open(how)

@app.task(backoff={"initial": "1ms"})
async def checkout(how: str, job: weir.Job):
    if how == "beside":
        return (await asyncio.gather(job.sleep("1ms"), job.step("charge", charge, how)))[1]
    try:
        paid = await job.step("charge", charge, how)
    except Exception as error:
        if how == "raised":
            raise
        await job.gather([work.call("cancel " + how)])
        return [type(error).__name__, str(error), getattr(error, "code", None)]
    return await job.gather([work.call(paid)])
""")
    for how, result in {
        "own": ["Declined", "declined with 51", 51],
        "file": ["FileNotFoundError", "[Errno 2] No such file or directory: 'file'", None],
        "local": ["local+local"],
        "raised": ["raised+raised"],
        "beside": "beside+beside",
    }.items():
        assert site.client.submit(weir.call("checkout", how)).result(60) == result


def test_the_journal_of_the_last_release_is_read():
    key = "a gather of 18da1a2774c2d9db25be1086bf65824d8#1"
    entries = {
        "the step 'split'#1": {"what": "the step 'split'", "value": '["a"]'},
        key: {"what": "a gather of 1", "value": None},
    }
    checkpoint = Checkpoint(json.dumps({"entries": entries, "last_wait": key}).encode(), [])
    journal = Journal(checkpoint, Grant(waits=3, outcomes={"wait": 3}), "source")
    assert journal.take("the step 'split'", None, False)[1]["value"] == '["a"]'
    journal.check_new_wait("a sleep")
    assert (
        journal.take("a gather of 1", digest_of([weir.call("embed", "a")]), False)[1]["wait"] == 3
    )
