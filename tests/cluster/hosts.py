"""Three hosts in network namespaces, each with an etcd member and a coordinator.

The caller's own namespace, which must be a private one, has the switch and the clients.
"""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from tests.harness.processes import Process, eventually, run

WEIR = os.environ["WEIR"]
HERE = "10.77.0.100"
ETCD_IS_READY = "ready to serve client requests"
CONFIG = """
lease: 8s
pools: {gpu: 3}
types:
  held: {pools: [gpu], max_attempts: 100, backoff: {initial: 10ms, max: 100ms}}
"""


def sh(line):
    return run("bash", "-ec", line)


class Host:
    def __init__(self, cluster, number):
        self.cluster, self.name = cluster, f"host{number}"
        self.ip = f"10.77.0.{number}"
        self.address = f"{self.ip}:7430"
        self.data, self.etcd_data = cluster.home / self.name, cluster.home / f"etcd{number}"
        self.space = f"weir-{os.getpid()}-{number}"
        self.weir = self.etcd = None
        self.program = WEIR
        self.config = None  # A file of its own, in place of the cluster's.
        self.variables = {}
        sh(f"ip netns add {self.space}")
        cluster.callback(sh, f"ip link delete {self.name}; ip netns delete {self.space}")
        sh(f"""ip link add {self.name} type veth peer name eth0 netns {self.space}
               ip link set {self.name} master switch up
               ip -n {self.space} address add {self.ip}/24 dev eth0
               ip -n {self.space} link set eth0 up
               ip -n {self.space} link set lo up""")

    def start(self, *command):
        return self.cluster.start("ip", "netns", "exec", self.space, *command, **self.variables)

    def start_etcd(self, *flags):
        peers = ",".join(f"{host.name}=http://{host.ip}:2380" for host in self.cluster.hosts)
        self.etcd = self.start(
            os.environ.get("ETCD", "etcd"),
            *f"""--name={self.name} --data-dir={self.etcd_data} --initial-cluster={peers}
            --listen-peer-urls=http://{self.ip}:2380 --initial-advertise-peer-urls=http://{self.ip}:2380
            --listen-client-urls=http://{self.ip}:2379 --advertise-client-urls=http://{self.ip}:2379
            --heartbeat-interval=50 --election-timeout=500 --pre-vote --snapshot-count=1000
            --quota-backend-bytes={8 << 30}""".split(),
            *self.cluster.etcd_flags,
            *flags,
        )

    def start_weir(self, *flags):
        config = self.config or self.cluster.config
        self.weir = self.start(
            *f"""{self.program} coordinator --data {self.data} --config {config}
            --insecure --listen {self.address} --http {self.ip}:7431
            --etcd {self.cluster.etcd}""".split(),
            *flags,
        )

    def leads(self):
        """Asked from within, so that it answers while it is cut off."""
        metrics = sh(f"ip netns exec {self.space} curl -s http://{self.ip}:7431/metrics")
        return "weir_cluster_leading 0" not in metrics

    def has_stored(self, text):
        search = ["grep", "-rqaF", "--exclude=RESERVE", text, self.data]
        return subprocess.run(search).returncode == 0

    def stop_weir(self):
        self.weir.child.terminate()
        assert self.weir.child.wait(30) == 0, self.weir.output

    def signal(self, number):
        for process in self.weir, self.etcd:
            process.child.send_signal(number)

    @contextlib.contextmanager
    def killed(self):
        self.weir.kill()
        self.etcd.kill()
        yield
        self.start_etcd()
        self.start_weir()

    @contextlib.contextmanager
    def frozen(self):
        self.signal(signal.SIGSTOP)
        yield
        self.signal(signal.SIGCONT)

    @contextlib.contextmanager
    def deaf(self):
        sh(f"tc qdisc add dev {self.name} root pfifo limit 0")
        yield
        sh(f"tc qdisc delete dev {self.name} root")

    @contextlib.contextmanager
    def cut_off(self):
        sh(f"ip link set {self.name} nomaster")
        yield
        sh(f"ip link set {self.name} master switch")

    @contextlib.contextmanager
    def wiped(self):
        self.weir.kill()
        shutil.rmtree(self.data)
        yield
        self.start_weir()


class Cluster(contextlib.ExitStack):
    """It starts with only etcd running."""

    def __init__(self, config=CONFIG, etcd_flags=()):
        super().__init__()
        self.etcd_flags = etcd_flags
        self.processes = []
        self.home = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.config = self.home / "weir.yaml"
        self.config.write_text(config)
        sh(f"""ip link set lo up
               ip link add switch address 02:00:00:00:00:64 type bridge
               ip address add {HERE}/24 dev switch
               ip link set switch up""")
        self.callback(sh, "ip link delete switch")
        self.hosts = [Host(self, number) for number in (1, 2, 3)]
        self.etcd = ",".join(f"http://{host.ip}:2379" for host in self.hosts)
        self.address = ",".join(host.address for host in self.hosts)
        self.variables = os.environ | {"WEIR_ADDRESS": self.address}
        for host in self.hosts:
            host.start_etcd()

    def __exit__(self, kind, *rest):
        if kind:
            self.print_logs()
        return super().__exit__(kind, *rest)

    def print_logs(self):
        for process in self.processes:
            if not any("heartbeat-interval" in str(word) for word in process.child.args):
                print(process.child.args[:8], process.output[-2500:], sep="\n")

    def start(self, *command, **variables):
        process = Process(*command, env=self.variables | variables)
        self.callback(process.kill)
        self.processes.append(process)
        return process

    def weir(self, *words):
        return run(WEIR, *map(str, words), env=self.variables)

    def attempt(self, *words):
        command = [WEIR, *map(str, words)]
        return subprocess.run(command, env=self.variables, capture_output=True, text=True)

    def form(self, first=0):
        founder = self.hosts[first]
        run(founder.program, "cluster", "init", "--data", founder.data, "--etcd", self.etcd)
        for host in self.hosts:
            host.start_weir()
        return self.whole()

    def others(self, host):
        return [each for each in self.hosts if each is not host]

    def forget(self, host):
        self.weir("cluster", "leave", "--replica", host.address, "--etcd", self.etcd)

    def etcdctl(self, words):
        return sh(f"ETCDCTL_API=3 etcdctl --endpoints {self.etcd} {words}")

    def restart_etcd(self, change):
        """While all members are down, runs that shell line for each, with its folder as {0}."""
        for host in self.hosts:
            host.etcd.kill()
        for host in self.hosts:
            sh(change.format(host.etcd_data))
            host.start_etcd()

    def status(self):
        return json.loads(self.attempt("cluster", "status", "--json").stdout or "{}")

    def limit(self, pool):
        pools = json.loads(self.weir("stats", "--json"))["pools"]
        return next(each["limit"] for each in pools if each["name"] == pool)

    def leaders(self):
        return [host for host in self.hosts if host.leads()]

    def whole(self):
        """Waits for a leader and two standbys, and returns the leader."""

        def leader():
            status = self.status()
            roles = sorted(replica["role"] for replica in status.get("replicas", []))
            if roles == ["LEADER", "STANDBY", "STANDBY"] and all(
                self.attempt("stats", "--address", host.address).returncode == 0
                for host in self.hosts
            ):
                return next(host for host in self.hosts if host.address == status["leader"])

        return eventually("the cluster is whole", leader)
