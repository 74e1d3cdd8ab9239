import subprocess
import sys

import gpu
import pytest
import tasks
import weir
from weir.testing import run


def test_a_task_is_still_a_function():
    assert tasks.reverse(b"ab") == b"ba"
    assert tasks.reverse.__name__ == "reverse"


def test_run_replays_as_a_worker_would(notes, tmp_path):
    assert run(tasks.index, "on you") == [2, 3, 7, 8]
    assert notes("split-on you") == ["x"]
    assert run(tasks.wide, 1500) == 1_500_000
    (tmp_path / "a.md").write_text("four")
    assert run(tasks.ingest_file, weir.File(tmp_path / "a.md", "a.md")) == [4]
    with pytest.raises(ZeroDivisionError):
        run(tasks.end, "divide")
    with pytest.raises(weir.Reject, match="an earlier run"):
        run(tasks.fickle, "fickle")


def test_run_makes_real_batches(notes):
    assert run(tasks.index, " ".join("x" * n for n in range(1, 11)))[:10] == [*range(1, 11)]
    assert notes("batches")[-2:] == ["8", "2"]
    with pytest.raises(weir.JobFailed, match="empty"):
        run(tasks.index, "one  empty")


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda app: app.task(cache="1h"), "no option 'cache'; did you mean 'cache_for'"),
        (lambda app: app.task(timeout="5 minutes"), "timeout: '5 minutes' is not a duration"),
        (lambda app: app.task(pools="gpu"), r"pools: takes a list, such as \['gpu'\]"),
        (lambda app: app.task(on_duplicate="skip"), "not one of join, replace, allow"),
        (lambda app: app.task(name="a")(lambda x, y: 0), "can't pass 'y'"),
        (lambda app: [app.task(name="a")(lambda: 0) for _ in "12"], "already has a task named 'a'"),
        (lambda app: app.task(revision=2), 'revision: must be text, such as "2"'),
        (lambda app: app.task(revision="x" * 129), "revision: .* up to 128 bytes"),
        (lambda app: app.resource(size=0)(int), "size: 0 is not a whole number from 1 to"),
        (lambda app: app.resource(lambda key: 0), "one that takes a key needs a size"),
        (lambda app: app.task(resources=[gpu.lora]), r"needs a key, as in lora.of\(key\)"),
        (lambda app: app.task(resources=[gpu.base]), "base belongs to another app"),
        (lambda app: app.task(resources=[tasks.model]), "one with no size is always loaded"),
        (lambda app: app.task(resources=["model"]), r"must be NAME\[:KEY\]=SIZE"),
        (lambda app: gpu.adapt.call(""), "a key is text that is not empty"),
        (lambda app: app.task(batch={"wait": 1}), 'batch: needs "max"'),
        (lambda app: app.client.delete(), "needs a filter"),
        (lambda app: app.pool("gpu"), "needs a limit or a rate"),
        (lambda app: app.schedule(tasks.tick, every=5), "not a task of this app"),
        (lambda app: tasks.echo.call(1, delay=-1), "delay: -1 is not a duration"),
        (lambda app: tasks.echo.call(1, parent=1), "no option 'parent'"),
    ],
)
def test_a_mistake_fails_where_it_is_made(declare, message):
    with pytest.raises((TypeError, ValueError), match=message):
        declare(weir.App())


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("", "has no weir.App named 'app'"),
        ("import missing", "No module named 'missing'"),
        ("import weir\napp = weir.App()", "has no tasks"),
        (
            "import weir\napp = weir.App()\napp.task(name='a')(lambda: 0)\napp.resource(lambda: 1 / 0)",
            "ZeroDivisionError",
        ),
    ],
)
def test_an_app_that_cannot_start_ends_the_worker(tmp_path, source, message):
    (tmp_path / "broken.py").write_text(source)
    command = [sys.executable, "-m", "weir", "broken:app"]
    worker = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert worker.returncode == 1 and message in worker.stderr
