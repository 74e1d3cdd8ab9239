"""The faults of the chaos test, each with what must hold through it.

Each is given a whole cluster and its leader, and leaves one that will be whole again.
"""

import contextlib
import json
import random
import shutil
import signal
import socket
import time

import weir

from tests.cluster.hosts import CONFIG, HERE, WEIR, Cluster, Host, sh
from tests.cluster.load import Load
from tests.harness.processes import PATIENCE, eventually

LEASE = 8  # As in CONFIG.
DISK = "8g"


def config_with(spare):
    """A `script` is a job for bash, which has only one attempt."""
    pools = CONFIG.replace("{gpu: 3}", f"{{gpu: 3, spare: {spare}}}")
    return pools + "  script: {max_attempts: 1}\n  named: {max_attempts: 1}\n"


class Faults(contextlib.ExitStack):
    def __init__(self, seed):
        super().__init__()
        self.dice = random.Random(seed)
        self.outage = LEASE  # How long etcd is slow or away, in seconds.
        self.cluster = cluster = self.enter_context(Cluster(config_with(spare=1)))
        for host in cluster.hosts:
            disk = cluster.home / f"disk-of-{host.name}"
            sh(f"mkdir {disk}; mount -t tmpfs -o size={DISK} tmpfs {disk}")
            cluster.callback(sh, f"umount --lazy {disk}")
            host.data = disk / "data"
        cluster.form()
        self.newcomer = Host(cluster, 4)
        self.load = Load(cluster)
        cluster.start(WEIR, "worker", "--type", "script", "--slots", "40", "--", "bash")

    def submit(self, kind, payload, *flags):
        words = "submit", kind, "--raw", payload, "--key", self.dice.random(), "--json", *flags
        return json.loads(self.cluster.weir(*words))["id"]

    def state(self, job):
        return json.loads(self.cluster.attempt("get", job, "--json").stdout or "{}").get("state")

    def burst(self, count):
        """Runs that many jobs at once, each with a result of 1 MB."""
        script = b"head -c 750000 /dev/urandom | base64 -w0"
        calls = [weir.call("script", script, key=str(self.dice.random())) for _ in range(count)]
        with weir.Client(self.cluster.address) as client:
            jobs = client.submit_many(calls)
            assert all(len(result) == 1_000_000 for result in client.results(jobs, PATIENCE))
            for job in jobs:
                job.delete()

    def end_of(self, job):
        eventually("the job ends", lambda: self.state(job) not in (None, "QUEUED", "RUNNING"))
        return self.state(job)

    @contextlib.contextmanager
    def no_job_is_stopped(self, kind="script"):
        with socket.create_server((HERE, 0)) as listener:
            listener.settimeout(PATIENCE)
            job = self.submit(kind, f"cat </dev/tcp/{HERE}/{listener.getsockname()[1]}")
            with listener.accept()[0]:
                yield
                self.load.flows()
        assert self.end_of(job) == "SUCCEEDED", self.cluster.weir("get", job)

    # A host fails.

    def killed(self, host):
        with host.killed():
            self.load.flows()

    def frozen(self, host):
        with host.frozen():
            self.load.flows()

    def cut_off(self, host):
        with host.cut_off():
            self.load.flows()

    def deaf(self, host):
        with host.deaf():
            self.load.flows()

    def wiped(self, host):
        with host.wiped():
            self.load.flows()

    def no_quorum(self, host):
        with host.cut_off(), self.dice.choice(self.cluster.others(host)).cut_off():
            eventually("nobody leads", lambda: not self.cluster.leaders())

    def all_down(self, _):
        """Time passes meanwhile."""
        job = self.submit("unserved", "x", "--expires", "3s")
        for host in self.cluster.hosts:
            host.weir.kill()
        time.sleep(3)
        for host in self.cluster.hosts:
            host.start_weir()
        eventually("a round has fired the timers", lambda: self.state(job))
        assert self.state(job) == "FAILED"

    def low_disk(self, leader):
        disk = leader.data.parent
        with self.no_job_is_stopped():
            sh(f"mount -o remount,size={shutil.disk_usage(disk).used + (100 << 20)} {disk}")
            elsewhere = [host.address for host in self.cluster.others(leader)]
            eventually("another leads", lambda: self.cluster.status().get("leader") in elsewhere)
        sh(f"mount -o remount,size={DISK} {disk}")

    # etcd fails.

    def slow_etcd(self, _):
        with self.no_job_is_stopped():
            for _ in range(int(self.outage / 0.7)):
                for number, seconds in (signal.SIGSTOP, 0.6), (signal.SIGCONT, 0.1):
                    for host in self.cluster.hosts:
                        host.etcd.child.send_signal(number)
                    time.sleep(seconds)

    def etcd_away(self, _):
        with self.no_job_is_stopped():
            for host in self.cluster.hosts:
                host.etcd.kill()
            until = time.monotonic() + self.outage
            eventually("etcd is blamed", lambda: "etcd at http" in self.status_text())
            assert "etcd takes no writes" in self.cluster.weir("explain", 1)
            time.sleep(max(0, until - time.monotonic()))
            for host in self.cluster.hosts:
                host.start_etcd()

    def status_text(self):
        return self.cluster.attempt("cluster", "status").stdout

    def etcd_from_a_snapshot(self, leader):
        """A standby that has missed all since the snapshot must not lead."""
        stale = self.dice.choice(self.cluster.others(leader))
        stale.stop_weir()
        sh(f"cp -a {stale.data} {stale.data}.old")
        self.cluster.restart_etcd("cp -a {0} {0}.old")
        self.load.flows()
        job = self.submit("unserved", "x")
        for host in self.cluster.others(stale):
            host.weir.kill()
        self.cluster.restart_etcd("mv {0} {0}.new; mv {0}.old {0}")
        for host in self.cluster.others(stale):
            host.start_weir()
        for host in self.cluster.others(stale):
            host.weir.expect("is ready")
        stale.start_weir()
        stale.weir.expect("etcd has gone back in time")
        assert "taking the lead" not in stale.weir.output
        for host in self.cluster.hosts:
            host.weir.kill()
        self.cluster.restart_etcd("rm -r {0}; mv {0}.new {0}")
        # An append that was in flight at the snapshot may have landed only in that copy of etcd.
        sh(f"rm -r {stale.data}; mv {stale.data}.old {stale.data}")
        for host in self.cluster.hosts:
            host.start_weir()
        assert eventually("it answers", lambda: self.state(job)) == "QUEUED"

    # Users and operators do ordinary things.

    def large_results(self, _):
        with self.no_job_is_stopped():
            self.burst(32)

    def new_config(self, leader):
        """A restart applies it, and a replica that returns with the old file does not revert it."""
        cluster, late = self.cluster, self.dice.choice(self.cluster.others(leader))
        limit = cluster.limit("spare") + 1
        for host in *self.cluster.others(leader), leader:
            host.stop_weir()
        late.config = shutil.copy2(cluster.config, cluster.home / "old.yaml")
        cluster.config.write_text(config_with(spare=limit))
        for host in self.cluster.others(late):
            host.start_weir()
        eventually("the new config is in force", lambda: cluster.limit("spare") == limit)
        late.start_weir()
        cluster.whole()
        for host in self.cluster.others(late):
            host.stop_weir()
        self.load.flows()
        assert cluster.limit("spare") == limit
        for host in self.cluster.others(late):
            host.start_weir()
        cluster.whole()
        late.stop_weir()
        late.config = None
        late.start_weir()

    def forget(self, host):
        self.cluster.forget(host)
        eventually("it is forgotten", lambda: self.role(host) is None)

    def role(self, host):
        replicas = eventually("it has a status", self.cluster.status)["replicas"]
        return next((each["role"] for each in replicas if each["address"] == host.address), None)

    def standby_forgotten(self, leader):
        """The journal that was kept for it is freed."""

        def journal_bytes():
            return int(self.cluster.status().get("journal_bytes", 0))

        away = self.dice.choice(self.cluster.others(leader))
        with self.no_job_is_stopped():
            away.weir.kill()
            self.burst(8)
            eventually("the journal is kept for it", lambda: journal_bytes() > 7_000_000)
            self.forget(away)
            eventually("the journal is freed", lambda: 0 < journal_bytes() < 4_000_000)
        away.start_weir()

    def replica_joins(self, _):
        host = self.newcomer
        with self.no_job_is_stopped():
            host.start_weir()
            self.burst(8)
            eventually("it stands by", lambda: self.role(host) == "STANDBY")
        assert host.weir.output.count("seeding the store") == 1, host.weir.output
        host.stop_weir()
        self.forget(host)
        shutil.rmtree(host.data)

    def one_name(self, leader):
        """The name's first address is the leader's, which freezes."""
        names = self.cluster.home / "hosts"
        names.write_text(
            "".join(f"{h.ip} weir.test\n" for h in [leader, *self.cluster.others(leader)])
        )

        def start(words):
            line = f"mount --bind {names} /etc/hosts && exec {WEIR} {words}"
            return self.cluster.start(
                "unshare", "-m", "sh", "-c", line, WEIR_ADDRESS="weir.test:7430"
            )

        worker = start("worker --type named --slots 2 -- bash")
        with self.no_job_is_stopped("named"), leader.frozen():
            client = start(f"submit named --raw true --key {self.dice.random()} --wait")
            assert client.child.wait(PATIENCE) == 0, client.output
        worker.child.terminate()
        worker.child.wait(PATIENCE)


OF_ANY_HOST = [
    Faults.killed,
    Faults.frozen,
    Faults.cut_off,
    Faults.deaf,
    Faults.wiped,
    Faults.no_quorum,
]
SLOWER = [
    Faults.all_down,
    Faults.low_disk,
    Faults.slow_etcd,
    Faults.etcd_away,
    Faults.etcd_from_a_snapshot,
    Faults.large_results,
    Faults.new_config,
    Faults.standby_forgotten,
    Faults.replica_joins,
    Faults.one_name,
]
