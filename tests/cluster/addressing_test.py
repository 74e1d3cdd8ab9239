"""However a client is addressed, it gets through a failover."""

import subprocess
import time
import unittest

from tests.cluster.hosts import WEIR, Cluster, sh
from tests.harness.processes import PATIENCE, eventually, main

CONFIG = "types: {once: {max_attempts: 1}}"
SDKS = {
    "python": ["/usr/bin/python3", "tests/sdk/caller.py", "30"],
    "node": ["node", "tests/sdk/caller.mjs", "30"],
}


class Addressing(unittest.TestCase):
    def setUp(self):
        self.cluster = self.enterContext(Cluster(CONFIG))
        self.names = self.cluster.home / "hosts"
        self.point(weir=self.cluster.hosts)

    def point(self, **names):
        lines = (f"{host.ip} {name}.test\n" for name, hosts in names.items() for host in hosts)
        self.names.write_text("".join(lines))

    def at(self, address, *command):
        """The command, with this test's names in /etc/hosts."""
        script = f'mount --bind {self.names} /etc/hosts; WEIR_ADDRESS={address} exec "$@"'
        return ["unshare", "--mount", "sh", "-ec", script, "-", *command]

    def weir(self, address, line):
        return self.cluster.start(*self.at(address, WEIR, *line.split()))

    def finish(self, process):
        self.assertEqual(process.child.wait(PATIENCE), 0, process.output)

    def start_sdk(self, command, address):
        """Returns a function that has it do what a line says."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        child = self.enterContext(subprocess.Popen(self.at(address, *command), **pipes))
        self.addCleanup(child.kill)
        return lambda line: (print(line, file=child.stdin, flush=True), child.stdout.readline())[1]

    def count(self, *flags):
        return int(self.cluster.weir("count", *flags))

    def test_one_name_a_standbys_address_and_names_that_move(self):
        cluster, name = self.cluster, "weir.test:7430"
        began = time.monotonic()
        refused = self.weir(name, "count")
        refused.expect(f"cannot reach the coordinator at {name}; start one with `weir dev`")
        self.assertLess(time.monotonic() - began, 10)

        leader = cluster.form()
        standby, other = (host for host in cluster.hosts if host is not leader)
        moving = "one.test:7430,two.test:7430"
        go = cluster.home / "go"
        hold = f"until [ -e {go} ]; do sleep 0.1; done; echo done"
        # Each is sure to be connected to the leader, which is all that its names lead to.
        self.point(weir=cluster.hosts, one=[leader], two=[leader])
        sdks = [self.start_sdk(each, moving) for each in SDKS.values()]
        self.assertEqual([ask("count") for ask in sdks], ["0\n"] * 2)
        waiter = self.weir(moving, "submit once 1 --wait")
        eventually("it has submitted", self.count)
        cluster.start(*self.at(name, WEIR, "worker", "--type", "once", "--", "sh", "-c", hold))
        eventually("the job runs", lambda: self.count("--state", "running"))

        with leader.frozen():
            self.point(weir=cluster.hosts, one=[standby], two=[other])
            calls = [
                self.weir(address, line)
                for address in (name, standby.address)
                for line in ("count", f"submit kept --raw {address}")
            ]
            caller = self.weir(standby.address, "submit once 2 --wait")
            for n, ask in enumerate(sdks):
                self.assertRegex(ask(f"submit sdk{n} 1h"), "^created ")
            for each in calls:
                self.finish(each)
            go.touch()
            for each in waiter, caller:
                self.finish(each)
                each.expect("(?m)^done$")
            self.assertEqual(self.count("--type", "kept"), 2)

            # A ping now waits behind this request for longer than a frozen replica is given.
            sh("tc qdisc add dev switch root tbf rate 600kbit burst 16kb latency 5s")
            (cluster.home / "payload").write_text("x" * 250_000)
            self.finish(self.weir(name, f"submit kept --file {cluster.home}/payload"))


if __name__ == "__main__":
    main()
