"""Resources with sizes, batches by weight and across tenants, and one key's settings."""

import asyncio
import os
import re
import time
from pathlib import Path

import gpu
import pytest
import weir
from tasks import note
from weir.testing import Coordinator, run
from weir.v1 import job_pb2


@pytest.fixture(scope="module")
def coordinator(notes):
    with Coordinator() as coordinator:
        coordinator.start_worker("gpu:app", "--capacity", "20")
        coordinator.start_worker("gpu:faulty", "--capacity", "20", "--grace", "50ms")
        yield coordinator


@pytest.fixture
def events(coordinator, notes):
    """What has been loaded and freed during the test."""
    start = len(notes("gpu"))
    yield lambda: notes("gpu")[start:]
    assert not [each for each in notes("gpu")[start:] if "OVERFILLED" in each]


def pid_with(model):
    return gpu.infer.submit((model, False)).result(60)


def test_each_kind_of_loader_is_freed_before_the_next_load(events, notes):
    pids = set()
    for model in [*gpu.MODELS, "plain"]:
        pids.add(pid_with(model))
        with pytest.raises(weir.JobFailed, match=f"keeps {model}"):
            gpu.infer.submit((model, True)).result(60)
    swaps = [sign + model for model in gpu.MODELS for sign in "+-"]
    assert events()[-9:] == [*swaps, "+plain"]
    assert len(pids) == 1 and set(notes("left-for-empty-cache")) == {"0"}


def test_adapters_share_their_base_and_go_before_it(events):
    pid_with("plain")
    for key in "abac":
        assert gpu.adapt.submit(key).result(60) == f"{key} on base"
    by_name = weir.call("adapt", "big", resources=["base=10"])
    assert gpu.app.client.submit(by_name).result(60) == "big on base"
    pid_with("plain")
    assert [each.removesuffix(" on base") for each in events()[-12:]] == [
        *["-plain", "+base", "+a", "+b", "-b", "+c"],
        *["-a", "-c", "+big", "-big", "-base", "+plain"],
    ]


def test_a_job_by_name_shares_the_cache_unless_it_names_resources(coordinator):
    first = gpu.app.client.submit(weir.call("cached", "a")).result(60)
    assert gpu.cached.submit("a").result(60) == first
    assert gpu.cached.submit("a", resources=["extra=1"]).result(60) != first


def test_a_job_that_understates_a_size_fails_no_load(events, eventually, weir_command):
    def submit(task, *payload, resources):
        return gpu.app.client.submit(weir.call(task, *payload, resources=resources))

    pid_with("plain")
    waits = submit("use_base", resources=["plain=1"])
    eventually(lambda: "base=10 and plain=14, 24 in all" in weir_command("explain", waits.id))
    waits.cancel()
    # The one hand-back has both the true size and what the task computes.
    assert submit("adapt", "x", resources=["lora:y=1"]).result(60) == "x on base"
    # Here the task's list hides the size until the job has been handed back.
    with pytest.raises(weir.JobFailed, match="come to 24, over --capacity 20"):
        submit("understate", resources=[]).result(60)
    assert "failed to load" not in weir_command("stats")


def test_a_load_is_shared_and_holds_up_neither_other_jobs_nor_its_own_timeout(
    events, notes, eventually
):
    pid = pid_with("plain")
    first, second = gpu.after_slow.submit_many([("a", 1), ("a", 2)])
    eventually(lambda: notes("loading-a"))
    began = time.monotonic()
    assert pid_with("plain") == pid
    assert gpu.embed_all.submit([]).result(60) == []
    first.cancel()
    time.sleep(max(0, began + 1.1 - time.monotonic()))  # Longer than the task's timeout.
    note("go-a")
    assert second.result(60) == pid and notes("loading-a") == ["x"]


def test_a_loaders_process_outlives_a_stopped_job_and_ends_before_the_next_load(
    events, notes, eventually
):
    handle = gpu.serve.submit(True)
    eventually(lambda: notes("serving"))
    server = gpu.serve.submit(False).result(60)
    handle.delete()
    assert gpu.serve.submit(False).result(60) == server
    pid_with("plain")
    assert events()[-2:] == ["-server", "+plain"]


def test_a_failed_load_frees_what_it_had_taken(events):
    pid = pid_with("plain")
    with pytest.raises(weir.JobFailed, match="the weights of damaged are cut short"):
        gpu.use_damaged.submit().result(60)
    assert pid_with("plain") == pid
    assert events()[-3:] == ["+damaged", "-damaged", "+plain"]


def test_stats_show_the_cause_of_a_failed_load_beside_what_is_loaded(coordinator, weir_command):
    for key in "abcdef":
        with pytest.raises(weir.JobFailed):
            gpu.use_missing.submit(key).result(60)
    pid_with("plain")
    stats = weir_command("stats")
    assert re.search(r"plain.*; failed to load missing:f, missing:e, \.\.\.", stats)
    assert "such failures: FileNotFoundError: f." in " ".join(stats.split())


def test_a_cancel_does_not_end_a_load(events, eventually):
    handle = gpu.try_out.submit("slow")
    eventually(lambda: "+slow" in events())
    handle.cancel()
    time.sleep(0.3)  # Longer than the worker's grace.
    note("go-on")
    gpu.try_out.submit("slow").result(60)
    assert events().count("+slow") == 1


def test_a_load_that_crashes_or_hangs_takes_its_process_along(events):
    with pytest.raises(weir.JobFailed, match="exited with code 3 while it loaded flawed:crashes"):
        gpu.try_out.submit("crashes").result(60)
    pid = gpu.try_out.submit("sound").result(60)
    with pytest.raises(weir.JobFailed, match="flawed:hangs"):
        gpu.hang.submit().result(60)
    assert gpu.try_out.submit("sound").result(60) != pid


def test_a_yielded_value_that_is_kept_gets_one_warning(coordinator, notes, eventually):
    pids = {gpu.use_shared.submit(key).result(60) for key in "abc"}
    eventually(lambda: notes("leaks"))
    assert pids == {gpu.use_shared.submit("d").result(60)}
    assert notes("leaks") == ["the resource shared was unloaded"]


@pytest.mark.parametrize("how", ["unload-raises", "unload-hangs", "leaked"])
def test_memory_that_is_not_freed_goes_with_its_process(events, how):
    pid = gpu.try_out.submit(how).result(60)
    assert gpu.try_out.submit("sound").result(60) != pid


def test_tenants_in_one_batch_learn_nothing_of_each_other(coordinator, notes):
    client = gpu.app.client
    handles = client.submit_many(gpu.embed.call(x * 9, tenant=x) for x in "abc")
    assert client.results(handles, 60) == [f"{x}:{x * 9}" for x in "abc"]
    assert notes("embedded") == ["3"] and not any(each.log() for each in handles)
    # The rate has this much left only if the batch has paid its last `used`, and no more.
    with weir.permit("tokens=999", timeout=30):
        pass


def test_one_keys_limit_is_set_and_reset(coordinator):
    def fits_two(tenant):
        with weir.permit("seats", tenant=tenant):
            try:
                with weir.permit("seats", tenant=tenant, timeout=30):
                    return True
            except weir.Invalid:
                return False

    gpu.app.client.set_pool("seats", key="acme", limit=2)
    assert (fits_two("acme"), fits_two("other")) == (True, False)
    asyncio.run(gpu.app.async_client.reset_pool("seats", key="acme"))
    assert not fits_two("acme")
    with pytest.raises(ValueError, match="leave it out for the whole pool"):
        gpu.app.client.set_pool("seats", key="", limit=2)


def test_an_older_coordinator_is_refused(coordinator, monkeypatch):
    monkeypatch.setattr(job_pb2, "RESOURCES", 1000)
    with weir.Client() as client:
        for use in (
            lambda: client.submit(gpu.adapt.call("a")),
            lambda: client.submit(weir.call("other", resources=["model=1"])),
            lambda: client.set_pool("seats", key="acme", limit=2),
        ):
            with pytest.raises(weir.Invalid, match="is too old for"):
                use()


def test_a_worker_unloads_all_at_its_end(notes):
    for name in "gpu", "exit":
        Path(os.environ["NOTES"], name).unlink(missing_ok=True)
    with Coordinator() as coordinator:
        coordinator.start_worker("gpu:app")
        assert gpu.adapt.submit("a").result(60) == "a on base"
        assert gpu.adapt.submit("b").result(60) == "b on base"
    assert " ".join(notes("gpu")).replace(" on base", "") == "+base +a -a +b -b -base"
    assert notes("exit") == ["session", "tokenizer"]


def test_run_loads_and_unloads_as_a_worker_would(notes):
    assert [run(gpu.adapt, key) for key in "ab"] == ["a on base", "b on base"]
    run(gpu.infer, ("streamed", False))
    assert notes("gpu")[-4:] == ["+b on base", "-b on base", "-base", "+streamed"]
    with pytest.raises(RuntimeError, match="stray uses the resource plain, so list that"):
        run(gpu.stray)


def test_run_batches_by_weight_and_splits_a_failed_batch_of_several_tenants(notes):
    assert len(run(gpu.embed_all, [("a", "x" * 60), ("b", "y" * 40), ("c", "z")])) == 3
    assert notes("embedded")[-2:] == ["2", "1"]
    good, bad = run(gpu.embed_all, [("a", "secret"), ("b", "bad")])
    assert good == "a:secret" and "['bad'] is bad" in bad and "secret" not in bad
