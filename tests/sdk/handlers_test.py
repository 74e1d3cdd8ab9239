"""What both SDKs' workers do about handlers that leave work behind, crash, block or throw.

As in conformance_test.py, a job's work is a connection to the test.
"""

import json
import os
import select
import signal
import subprocess
from pathlib import Path

from tests.harness.processes import PATIENCE, eventually, main
from tests.sdk.conformance_test import Rig

NEW_PIDS = "unshare --user --map-root-user --pid --fork --mount-proc --kill-child"


class Handlers:
    def setUp(self):
        super().setUp()
        self.port = self.listener.getsockname()[1]

    def start_both(self, flags="", **options):
        self.start_coordinator(**options)
        return self.start_worker(flags)

    def submit_json(self, type, payload, flags=""):
        line = f"weir submit {type} '{json.dumps(payload)}' {flags} --json"
        return int(json.loads(self.sh(line))["id"])

    def submit_held(self, mode="obey", flags=""):
        line = f"weir submit held --raw '{self.port} {mode}' {flags} --json"
        return int(json.loads(self.sh(line))["id"])

    def look(self):
        return json.loads(self.sh("weir submit look null --wait"))

    def failure(self, id):
        self.sh(f"! weir wait {id}")
        return self.job(id)["errors"][-1]

    def assert_closed_already(self, work):
        """Whatever it has sent."""
        work.setblocking(False)
        while work.recv(4096):
            pass

    def assert_covered(self, mode):
        """A cancelled job's work ends before the next job under the same limit begins."""
        cancelled = self.submit_held(mode, "--pool one")
        stray = self.work()
        following = self.submit_held(flags="--pool one")
        self.sh(f"weir cancel {cancelled}")
        work = self.work()
        self.assert_closed_already(stray)
        self.finish(work)
        self.assert_succeeds(following)

    def test_a_stop_ends_what_is_known_to_be_the_jobs_and_nothing_else(self):
        self.start_both()
        before = self.look()
        neighbour = self.submit_held("program")
        its_program = self.work()
        for mode in "program", "deaf-program", "detached", *self.known_strays:
            with self.subTest(mode):
                self.assert_covered(mode)
        after = self.look()
        self.assertEqual((after["pid"], after["helper"]), (before["pid"], True))
        self.assertEqual(select.select([its_program], [], [], 0)[0], [])
        self.assertEqual(self.job(neighbour)["state"], "RUNNING")

        # What was ended may have been a global that other jobs need.
        self.sh(f"weir cancel {neighbour}")
        self.failure(self.submit_json("throw", "empty"))
        eventually("it is replaced", lambda: self.look()["pid"] != before["pid"])

    def test_what_else_a_stopped_job_has_begun_takes_its_process_along(self):
        self.start_both("--grace 200ms")
        for mode in "orphan", "thread", *self.other_strays:
            with self.subTest(mode):
                self.assert_covered(mode)

    def test_the_guardian_kills_orphans_too(self):
        worker = self.start_both()
        self.submit_held("orphan", "--pool one")
        orphan = self.work()
        worker.child.kill()
        eventually("its permit is back", lambda: self.job(1)["errors"])
        self.assert_closed_already(orphan)

    def test_only_a_job_that_crashes_alone_is_charged(self):
        self.start_both()
        innocent = self.submit_held(flags="--max-attempts 2 --priority 1")
        self.work()
        guilty = self.submit_held("crash", "--max-attempts 2")
        self.finish(self.work())
        alone = self.work()
        self.assertEqual(self.job(guilty)["state"], "QUEUED")
        self.finish(alone)
        for _ in range(2):
            self.finish(self.work())
        self.assertIn("the handlers' process was killed", self.failure(guilty)["error"])
        self.assertEqual(self.sh(f"weir wait {innocent}"), "done\n")
        self.assertEqual(self.job(innocent)["attempts"], 1)

    def test_a_job_that_cannot_begin_goes_to_another_worker_and_never_starts_here(self):
        self.start_both()
        blocker = self.submit_held("block")
        blocking = self.work()
        waiting = self.submit_held(flags="--timeout 5s --max-attempts 1")
        eventually("it takes no more", lambda: '"draining":true' in self.sh("weir stats --json"))
        other = self.start_worker()
        self.finish(self.work())
        self.assert_succeeds(waiting)
        other.child.terminate()
        other.child.wait(PATIENCE)
        self.finish(blocking)
        self.assert_succeeds(blocker)
        self.look()
        self.assertEqual(select.select([self.listener], [], [], 0)[0], [])

    def test_after_a_hang_each_job_runs_alone(self):
        self.start_both("--grace 400ms")
        innocent = self.submit_held(flags="--max-attempts 2 --priority 1")
        self.work()
        guilty = self.submit_held("block", "--timeout 2s --max-attempts 2")
        self.work()
        alone = self.work()
        self.assertEqual(self.job(guilty)["state"], "QUEUED")
        self.finish(alone)
        self.assertEqual(self.sh(f"weir wait {innocent}"), "done\n")
        self.assertEqual(self.job(innocent)["attempts"], 1)
        self.assertEqual(self.failure(guilty)["ending"], "TIMED_OUT")

    def test_whatever_is_thrown_fails_its_own_job_and_shows_no_property(self):
        worker = self.start_both()
        neighbour = self.submit_held()
        its_work = self.work()
        for kind in "unprintable", "unreadable", "empty", "with-secrets":
            error = self.failure(self.submit_json("throw", kind))
            self.assertEqual(error["ending"], "FAILED")
        self.assertIn("status 502", error["error"])
        self.assertIn("the cause", error["error"])
        worker.expect("the cause")
        self.assertNotIn("hunter2", error["error"] + worker.output)
        for mode in self.stray_errors:
            id = self.submit_held(mode, "--max-attempts 1")
            self.finish(self.work())
            self.assertIn("a stray error", self.failure(id)["error"])
        self.finish(its_work)
        self.assert_succeeds(neighbour)

    def assert_take_turns(self, first, second):
        work = self.work()
        eventually(
            "the other waits", lambda: "QUEUED" in {self.job(x)["state"] for x in (first, second)}
        )
        self.assertEqual(select.select([self.listener], [], [], 0.1)[0], [])
        self.finish(work)
        self.finish(self.work())
        self.assert_succeeds(first)
        self.assert_succeeds(second)

    def test_claims_hold_for_jobs_that_were_submitted_by_name(self):
        self.start_both()

        def submit(type, org, tenant):
            return self.submit_json(type, {"org": org, "port": self.port}, f"--tenant {tenant}")

        self.assert_take_turns(submit("claiming", "acme", "a"), submit("claiming", "acme", "b"))
        self.assert_take_turns(submit("keyed", "acme", "a"), submit("keyed", "acme", "b"))
        self.assert_take_turns(submit("keyed", "acme", "a"), submit("keyed", "other", "a"))
        error = self.failure(self.submit_json("claiming", {}))
        self.assertEqual(error["ending"], "REJECTED")
        self.assertIn("pools: the function failed", error["error"])

        # The third lacks its claim, so the two that have theirs run without it.
        ids = [
            self.submit_json("claiming_batch", {"org": org, "n": n}, "--pool customer:acme")
            for n, org in enumerate(["acme", "acme", "other"])
        ]
        self.assertEqual([self.sh(f"weir wait {id}").strip() for id in ids[:2]], ["2", "2"])
        self.assertIn("customer:other", self.job(ids[2])["spec"]["pools"])

    def test_programs_do_not_get_the_api_key_and_clients_do(self):
        key = "k" * 32
        self.variables = self.variables | {"WEIR_API_KEY": key, "odd.name": "kept"}
        self.start_coordinator(WEIR_API_KEYS=f"admin,submit,work,read,declare:{key}")
        worker = self.start_worker()
        seen = self.look()
        self.assertEqual((seen["key"], seen["jobs"], seen["variable"]), ("", 1, "kept"))
        worker.child.terminate()
        worker.child.wait(PATIENCE)
        self.start_worker("--no-hide-key")
        self.assertEqual(self.look()["key"], key)

    def test_as_the_first_process_it_reaps_orphans_and_still_drains(self):
        if subprocess.run([*NEW_PIDS.split(), "true"], capture_output=True).returncode:
            self.skipTest("this host allows no new PID namespace")
        self.worker = f"{NEW_PIDS} {self.worker}"
        worker = self.start_both()
        self.assertEqual(self.sh("weir submit zombies null --wait").strip(), "0")
        id = self.submit_held()
        work = self.work()
        pid = worker.child.pid
        os.kill(int(Path(f"/proc/{pid}/task/{pid}/children").read_text()), signal.SIGTERM)
        worker.expect("draining")
        self.finish(work)
        self.assertEqual(worker.child.wait(PATIENCE), 0)
        self.assert_succeeds(id)


class Python(Handlers, Rig):
    python = os.environ.get("PYTHON", "/usr/bin/python3")
    worker = f"{python} -m weir tests.sdk.unruly --grace 1s {{}}"
    variables = {"PYTHONPATH": "sdk/python"}
    known_strays = "task", "task-on-other-loop", "program-in-executor", "multiprocessing"
    other_strays = "process-pool", "shared-pool"
    stray_errors = ("stray-error",)


class TypeScript(Handlers, Rig):
    node = os.environ.get("NODE", "node")
    worker = f"{node} sdk/typescript/dist/worker/cli.js tests/sdk/unruly.mjs --grace 1s {{}}"
    known_strays = ()
    other_strays = "timer", "fetch", "request"
    stray_errors = "stray-error", "stray-callback"


if __name__ == "__main__":
    main()
