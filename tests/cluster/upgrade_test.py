"""From a cluster of the last release, whose program OLD_WEIR names, to one of this."""

import json
import os
import signal
import unittest

from tests.cluster.hosts import WEIR, Cluster
from tests.cluster.load import Load
from tests.harness.processes import eventually, main, run

OLD_WEIR = os.environ["OLD_WEIR"]
PAYLOAD = "p" * 5_000


def form_old(cluster):
    for host in cluster.hosts:
        host.program = OLD_WEIR
    return cluster.form()


def upgrade(host):
    host.stop_weir()
    host.program = WEIR
    host.start_weir()


def has_migrated(host):
    return (host.data / "format-2").exists()


def start_worker(cluster, task, script):
    cluster.start(OLD_WEIR, "worker", "--type", task, "--", "bash", "-c", script)


def submit(cluster, task):
    return json.loads(cluster.weir("submit", task, "--raw", PAYLOAD, "--json"))["id"]


class Upgrade(unittest.TestCase):
    def test_one_replica_at_a_time_disturbs_nothing(self):
        with Cluster() as cluster:
            leader = form_old(cluster)
            load = Load(cluster, worker=OLD_WEIR)
            runs, go = cluster.home / "runs", cluster.home / "go"
            spawn = f"{OLD_WEIR} job spawn"
            start_worker(cluster, "quick", "printf 'q%.0s' {1..600}")
            start_worker(cluster, "slow", f"echo >>{runs}; until [ -e {go} ]; do sleep 0.1; done")
            start_worker(
                cluster,
                "parent",
                f"{OLD_WEIR} job results || {{ {spawn} quick 1; {spawn} slow 2; }}; cat",
            )
            parent = submit(cluster, "parent")
            eventually("a child runs", runs.exists)
            eventually("one is left", lambda: "1 of its 2" in cluster.weir("explain", parent))

            # The leader goes first each time, so that old and new ones always compete.
            for _ in cluster.hosts:
                self.assertEqual(leader.program, OLD_WEIR)
                self.assertFalse(any(map(has_migrated, cluster.hosts)))
                load.flows()
                upgrade(leader)
                leader = cluster.whole()
            leader.weir.expect("the store is migrated")
            eventually("all have a snapshot", lambda: all(map(has_migrated, cluster.hosts)))
            load.flows()
            with leader.killed():
                go.touch()
                eventually("another leads", lambda: cluster.attempt("stats").returncode == 0)
                load.flows()
                result = cluster.weir("wait", parent)
                load.finish()
            self.assertIn("q" * 600, result)
            self.assertIn(PAYLOAD, result)
            self.assertEqual(runs.read_text(), "\n")
            self.assertEqual((load.interrupted, load.refusals), (0, []))
            self.assertEqual(len(load.starts), len(load.accepted))
            self.assertFalse(
                any("not the one in force" in each.output for each in cluster.processes)
            )

    def test_a_lease_that_is_now_too_short_gives_way_to_the_new_files(self):
        with Cluster("lease: 5s") as cluster:
            form_old(cluster)
            longer = cluster.home / "longer.yaml"
            longer.write_text("lease: 6s\npools: {gpu: 2}")
            for host in cluster.hosts:
                host.config = longer
                upgrade(host)
                leader = cluster.whole()
            leader.weir.expect("config reloaded")
            self.assertEqual(cluster.limit("gpu"), 2)

    def test_the_last_old_replica_leads_until_it_hangs(self):
        with Cluster() as cluster:
            old = form_old(cluster)
            kept = submit(cluster, "kept")
            restarted, seeded = (host for host in cluster.hosts if host is not old)
            upgrade(restarted)
            with seeded.wiped():
                seeded.program = WEIR
            seeded.weir.expect("the store is seeded")
            cluster.whole()
            load = Load(cluster, worker=OLD_WEIR)
            load.flows()

            cluster.weir("cluster", "step-down")
            old.weir.expect("taking the lead", times=2)
            self.assertIs(cluster.whole(), old)
            self.assertFalse(any(map(has_migrated, cluster.hosts)))

            old.weir.child.send_signal(signal.SIGSTOP)
            eventually("both migrate", lambda: has_migrated(restarted) and has_migrated(seeded))
            load.flows()
            old.weir.child.send_signal(signal.SIGCONT)
            old.weir.expect("use a newer weir")
            upgrade(old)
            cluster.whole()
            load.finish()
            self.assertEqual(load.interrupted, 0)
            self.assertIn(PAYLOAD[:50], cluster.weir("get", kept))

    def test_a_snapshot_is_the_way_back(self):
        with Cluster() as cluster:
            form_old(cluster)
            submit(cluster, "before")
            for host in cluster.hosts:
                upgrade(host)
                cluster.whole()
            submit(cluster, "after")
            eventually("all have a snapshot", lambda: all(map(has_migrated, cluster.hosts)))
            for host in cluster.hosts:
                host.stop_weir()
            first = cluster.hosts[0]
            first.program = OLD_WEIR
            first.start_weir()
            first.weir.expect("use a newer weir")
            first.weir.kill()

            back = "--etcd-prefix", "back"
            for host in cluster.hosts:
                host.program, host.data = (
                    OLD_WEIR,
                    host.data / ("format-2" if host is first else "new"),
                )
            run(OLD_WEIR, "cluster", "init", "--data", first.data, "--etcd", cluster.etcd, *back)
            for host in cluster.hosts:
                host.start_weir(*back)
            cluster.whole()
            counts = [int(cluster.weir("count", "--type", task)) for task in ("before", "after")]
            self.assertEqual(counts, [1, 0])
            self.assertIn("restore", cluster.weir("stats").lower())


if __name__ == "__main__":
    main()
