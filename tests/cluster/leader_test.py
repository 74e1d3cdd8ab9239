"""Who leads, with which config and clock, when etcd or a host is unwell."""

import contextlib
import json
import shutil
import signal
import socket
import time
import unittest
import urllib.request
from pathlib import Path

import grpc
import weir
from weir.v1 import admin_pb2

from tests.cluster.hosts import HERE, WEIR, Cluster, sh
from tests.harness.processes import PATIENCE, eventually, main

LEASE = 6
ONE_ATTEMPT = f"lease: {LEASE}s\ntypes: {{script: {{max_attempts: 1}}}}"


def submit(cluster, kind, *words):
    return json.loads(cluster.weir("submit", kind, "--json", "--raw", *words))["id"]


def state(cluster, job):
    return json.loads(cluster.attempt("get", job, "--json").stdout or "{}").get("state")


@contextlib.contextmanager
def running_job(cluster, through):
    """Gives its id, and a socket that ends when it is stopped. Closing that lets it succeed."""
    cluster.start(WEIR, "worker", "--type", "script", "--", "bash", WEIR_ADDRESS=through.address)
    with socket.create_server((HERE, 0)) as listener:
        listener.settimeout(PATIENCE)
        job = submit(cluster, "script", f"cat </dev/tcp/{HERE}/{listener.getsockname()[1]}")
        with listener.accept()[0] as work:
            work.settimeout(PATIENCE)
            yield job, work


def signal_etcd(cluster, number):
    for host in cluster.hosts:
        host.etcd.child.send_signal(number)


def lose_a_job(cluster):
    """Restores etcd. Returns a leader that lacks the job, a stopped replica that has it, and it."""
    stale, _ = cluster.others(cluster.form())
    stale.stop_weir()
    cluster.restart_etcd("cp -a {0} {0}.old")
    job = submit(cluster, "lost", "acknowledged")
    newest = next(host for host in cluster.hosts if host.has_stored("acknowledged"))
    for host in cluster.others(stale):
        host.weir.kill()
    cluster.restart_etcd("rm -r {0}; mv {0}.old {0}")
    stale.start_weir()
    stale.weir.expect("leading term")
    return stale, newest, job


def trim_past(cluster, host):
    """Forgets a stopped replica, and waits until the journal lacks the entry that it needs next."""
    needed = int(
        json.loads(cluster.weir("cluster", "status", "--data", host.data, "--json"))["index"]
    )
    cluster.forget(host)

    def is_trimmed():
        with weir.Client(cluster.address) as client:
            for number in range(10):
                client.submit(weir.call("kept", number))
        first = cluster.etcdctl("get --prefix weir/log/ --keys-only --limit 1")
        return first.strip() > f"weir/log/{needed + 1:020}"

    eventually("the journal is trimmed", is_trimmed)


class WithoutEtcd(unittest.TestCase):
    def test_a_job_outlasts_an_etcd_that_is_away_for_longer_than_its_lease(self):
        with Cluster(ONE_ATTEMPT) as cluster:
            leader = cluster.form()
            with running_job(cluster, through=cluster.others(leader)[0]) as (job, work):
                # The commit that hangs is that of a quick job's Ack, which the loop puts off.
                with running_job(cluster, through=leader):
                    signal_etcd(cluster, signal.SIGSTOP)
                work.settimeout(LEASE + 1)
                self.assertRaises(TimeoutError, work.recv, 1)
                self.assertNotIn("no longer leading", leader.weir.output)
                signal_etcd(cluster, signal.SIGCONT)
            cluster.weir("wait", job)

    def test_calls_fail_in_their_own_time_while_etcd_is_away(self):
        with Cluster() as cluster:
            cluster.form()
            with weir.Client(cluster.address, patience=1) as client:
                job = client.submit(weir.call("kept", 1))
                signal_etcd(cluster, signal.SIGSTOP)
                # The first is already waiting when the leader notices.
                for call in lambda: client.submit(weir.call("kept", 2)), job.info:
                    self.assertRaisesRegex(weir.WeirError, "etcd takes no writes", call)

    def test_a_running_replica_is_neither_forgotten_nor_doubled(self):
        with Cluster() as cluster:
            first, second = cluster.others(cluster.form())
            words = "cluster", "leave", "--replica", first.address, "--etcd", cluster.etcd
            self.assertIn("stop it first", cluster.attempt(*words).stderr)
            second.stop_weir()
            second.start_weir("--advertise", first.address)
            second.weir.expect("another replica is running at")

    def test_a_leader_gives_up_once_a_replica_that_could_claim_is_silent(self):
        with Cluster(ONE_ATTEMPT) as cluster:
            leader = cluster.form()
            with running_job(cluster, through=leader) as (_, work):
                signal_etcd(cluster, signal.SIGSTOP)
                cluster.others(leader)[0].weir.child.send_signal(signal.SIGSTOP)
                self.assertEqual(work.recv(1), b"")
                leader.weir.expect("no longer leading")

    def test_a_leader_that_alone_has_lost_etcd_is_replaced(self):
        with Cluster(ONE_ATTEMPT) as cluster:
            first, everywhere = cluster.hosts[0], cluster.etcd
            cluster.weir("cluster", "init", "--data", first.data, "--etcd", everywhere)
            cluster.etcd = f"http://{first.ip}:2379"
            first.start_weir()
            cluster.etcd = everywhere
            for host in cluster.others(first):
                host.start_weir()
            self.assertIs(cluster.whole(), first)
            with running_job(cluster, through=cluster.hosts[1]) as (job, _):
                first.etcd.kill()
                first.weir.expect("no longer leading")
            cluster.weir("wait", job)

    def test_a_replica_that_the_leader_did_not_know_waits_until_the_rest_are_forgotten(self):
        with Cluster() as cluster:
            leader = cluster.form()
            forgotten, other = cluster.others(leader)

            # The journal is kept for `other`, and so also for the one that has come further.
            other.weir.kill()
            submit(cluster, "kept", "further")
            eventually("it has come further", lambda: forgotten.has_stored("further"))
            forgotten.stop_weir()
            cluster.forget(forgotten)

            def is_off_the_roster():
                head = cluster.etcdctl("get weir/head | tr -cd '[:print:]'")
                return other.address in head and forgotten.address not in head

            eventually("it is off the roster", is_off_the_roster)
            leader.weir.kill()
            forgotten.start_weir()
            forgotten.weir.expect("did not know this replica")
            for host in other, leader:
                cluster.forget(host)
            forgotten.weir.expect("taking the lead")

    def test_a_cluster_on_an_old_etcd_stops_for_a_replica_that_knows_better(self):
        with Cluster() as cluster:
            stale, newest, job = lose_a_job(cluster)
            newest.start_weir()
            stale.weir.expect(f"can't serve.*lacks entries that {newest.address} has")
            self.assertFalse(stale.leads())

            for host in stale, newest:
                host.stop_weir()
            again = "--etcd-prefix", "again"
            cluster.weir("cluster", "init", "--data", newest.data, "--etcd", cluster.etcd, *again)
            newest.start_weir(*again)
            self.assertEqual(eventually("it answers", lambda: state(cluster, job)), "QUEUED")

    def test_a_replica_that_knows_better_too_late_keeps_its_store(self):
        with Cluster() as cluster:
            stale, newest, job = lose_a_job(cluster)
            (other,) = (host for host in cluster.others(stale) if host is not newest)
            cluster.forget(other)
            trim_past(cluster, newest)
            newest.start_weir()
            kept = newest.weir.expect(r"its old store is kept in (\S+);")
            eventually("it is told", lambda: kept in cluster.attempt("cluster", "status").stdout)

            cluster.weir("cluster", "leave", "--data", kept, "--force")
            flags = f"--data {kept} --listen {other.address} --insecure"
            alone = other.start(WEIR, "coordinator", *flags.split())
            alone.expect("is ready")
            self.assertIn("acknowledged", cluster.weir("get", job, "--address", other.address))
            alone.kill()
            shutil.rmtree(kept)

            # One that is only behind, even by a term, keeps nothing.
            for host in newest, stale:
                host.stop_weir()
            stale.start_weir()
            trim_past(cluster, newest)
            newest.start_weir()
            newest.weir.expect("the store is seeded")
            self.assertEqual(list(newest.data.glob("diverged-*")), [])


class Leading(unittest.TestCase):
    def test_a_restart_counts_the_downtime_and_applies_a_new_config_but_no_old_one(self):
        with Cluster("pools: {gpu: 4}") as cluster:
            leader = cluster.form()
            late, other = cluster.others(leader)
            job = submit(cluster, "kept", "x", "--expires", "3s")
            for host in cluster.hosts:
                host.weir.kill()
            late.config = shutil.copy(cluster.config, cluster.home / "old.yaml")

            cluster.config.write_text("lease: 5s")
            leader.start_weir()
            leader.weir.expect("lease: must be at least 6s")
            cluster.config.write_text("pools: {gpu: 1}")
            time.sleep(3)
            for host in leader, other:
                host.start_weir()
            eventually("a round has fired the timers", lambda: state(cluster, job))
            self.assertEqual(state(cluster, job), "FAILED")
            eventually("the new config is in force", lambda: cluster.limit("gpu") == 1)

            late.start_weir()
            late.weir.expect("is not the one in force")
            cluster.whole()
            for host in leader, other:
                host.stop_weir()
            late.weir.expect("leading term")
            self.assertEqual(cluster.limit("gpu"), 1)
            Path(late.config).write_text("pools: {gpu: 4}  # The same as before.")
            late.weir.expect("the config file says the same as before")
            self.assertEqual(cluster.limit("gpu"), 1)
            late.weir.child.send_signal(signal.SIGHUP)
            eventually("its own is in force", lambda: cluster.limit("gpu") == 4)

            Path(late.config).write_text("pools: {gpu: many}")
            told = f"problem at {late.address}: its config file was refused"
            eventually("it is told", lambda: told in cluster.weir("cluster", "status"))
            self.assertRegex(cluster.weir("cluster", "status"), "leader .* differs")
            Path(late.config).write_text("pools: {gpu: 4}")
            eventually("that has passed", lambda: told not in cluster.weir("cluster", "status"))

    def test_a_leader_that_is_low_on_disk_hands_over_to_one_with_room(self):
        with Cluster() as cluster:
            disks = {host: cluster.home / f"disk-of-{host.name}" for host in cluster.hosts}
            for host, disk in disks.items():
                sh(f"mkdir {disk}; mount -t tmpfs -o size=8g tmpfs {disk}")
                cluster.callback(sh, f"umount --lazy {disk}")
                host.data = disk / "data"
            leader = cluster.form()
            low, roomy = cluster.others(leader)
            for host in low, leader:
                sh(f"mount -o remount,size=200m {disks[host]}")
            leader.weir.expect("stepping down.*min_free_bytes")
            roomy.weir.expect("leading term")
            submit(cluster, "kept", "x")

    def test_the_audit_log_has_the_callers_address_and_not_one_that_it_names(self):
        with Cluster() as cluster:
            standby = cluster.others(cluster.form())[0]
            named = {"weir-caller": "10.0.0.9", "weir-peer-key": "a guess"}
            with grpc.insecure_channel(standby.address) as channel:
                request = admin_pb2.SetPausedRequest(pool="gpu", paused=True).SerializeToString()
                channel.unary_unary("/weir.v1.Admin/SetPaused")(request, metadata=[*named.items()])
            url = f"http://{standby.ip}:7431/weir.v1.Admin/SetPaused"
            urllib.request.urlopen(urllib.request.Request(url, b'{"pool": "gpu"}', named)).close()
            entries = map(json.loads, cluster.weir("audit", "gpu", "--json").splitlines())
            self.assertEqual([entry["from"] for entry in entries], [HERE, HERE])

            unsigned = b"\xfe\x00\x0a" + bytes(32) + b"\x1a\x0810.0.0.9"
            with socket.create_connection((standby.ip, 7430), PATIENCE) as connection:
                connection.sendall(unsigned + b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
                self.assertRaises(ConnectionResetError, connection.recv, 1)


if __name__ == "__main__":
    main()
