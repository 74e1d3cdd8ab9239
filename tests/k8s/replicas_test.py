"""Runs three replicas and the chart's etcd as Pods, under load. run.sh starts this, in namespaces of its own."""

import contextlib
import itertools
import json
import os
import subprocess
import threading

from tests.harness.processes import PATIENCE, eventually, main, run
from tests.k8s.control_plane import get, kubectl
from tests.k8s.kubelet import Kubelet
from tests.k8s.node import IMAGES
from tests.k8s.release import FOLDER, NODE, Release

VALUES = """
image: localhost/weir:%s
replicas: 3
etcd: {image: localhost/etcd}
tls: {secretName: weir-tls}
config: {min_free_bytes: 1048576}
workers:
  - {type: echo, command: [cat]}
  - type: nap
    image: localhost/weir:old
    command: [sh, -c, 'touch /tmp/started; until [ -e /tmp/wake ]; do sleep 1; done; echo rested']
"""
MEMBERS = [f"weir-etcd-{each}" for each in range(3)]


class ThreeReplicas(Release):
    def setUp(self):
        super().setUp()
        self.make_certificate()
        self.kubelet = Kubelet(NODE, self.namespace)
        self.addCleanup(self.kubelet.stop)

    def install(self, *flags, version="test", **options):
        notes = self.helm(*flags, values=VALUES % version, **options)
        self.settle()
        return notes

    def settle(self):
        for name in "weir-etcd", "weir":
            try:
                wait = f"statefulset/{name}", f"--timeout={3 * PATIENCE}s"
                kubectl("rollout", "status", *wait, timeout=None)
            except AssertionError as error:
                self.fail(f"{error}\n{self.kubelet.logs()}")

    def pod(self, start):
        """The newest whose name has that start."""
        return [each.pod for name, each in self.kubelet.runners.items() if name.startswith(start)][
            -1
        ]

    def weir(self, *arguments):
        """The last release's client, since clients are upgraded last."""
        addresses = ",".join(f"weir-{each}.{self.namespace}.svc:7430" for each in range(3))
        environment = {
            "WEIR_ADDRESS": addresses,
            "WEIR_API_KEY": self.key,
            "WEIR_TLS_CA": str(FOLDER / "tls.crt"),
        }
        return run(IMAGES / "weir:old/opt/weir/bin/weir", *arguments, env=environment)

    @contextlib.contextmanager
    def losing_nothing(self):
        """One job runs throughout, in one attempt, and each that is acknowledged meanwhile succeeds."""
        self.key = self.pod("weir-0").secret("weir-keys")["admin"]
        long = str(json.loads(self.weir("submit", "nap", "{}", "--json"))["id"])
        eventually("it runs", lambda: self.weir("list", "--state", "running", "--json"))
        folder = self.pod("weir-worker-nap").volumes["tmp"]
        acknowledged, done = [], threading.Event()

        def submit():
            for number in itertools.count():
                with contextlib.suppress(AssertionError):
                    job = json.loads(self.weir("submit", "echo", str(number), "--json"))
                    acknowledged.append((str(job["id"]), str(number)))
                if done.wait(2):
                    return

        submitter = threading.Thread(target=submit, daemon=True)
        submitter.start()
        try:
            eventually("some are acknowledged", lambda: acknowledged)
            yield
            before = len(acknowledged)
            eventually("more are acknowledged", lambda: len(acknowledged) > before)
        finally:
            done.set()
            submitter.join()
        for job, number in acknowledged:
            self.assertEqual(self.weir("wait", job).strip(), number)
        (folder / "wake").touch()
        self.assertEqual(self.weir("wait", long), "rested\n")
        self.assertFalse(json.loads(self.weir("get", long, "--json")).get("errors"))

    def kill(self, name, lose_volume=False):
        """As when its node dies. Returns once its successor has been admitted."""
        runner = self.kubelet.runners[name]
        if lose_volume:
            volume = runner.pod.volumes["data"]
            volume.rename(f"{volume}-of-{runner.pod.name}")
        runner.pod.process.kill()
        kubectl("delete", "pod", name, "--wait=false")
        eventually("it is replaced", lambda: self.kubelet.runners[name] is not runner)

    def await_ready(self, name):
        eventually(f"{name} is ready", lambda: self.kubelet.runners[name].ready)

    def leader(self):
        replicas = json.loads(self.weir("cluster", "status", "--json"))["replicas"]
        [address] = [each["address"] for each in replicas if each["role"] == "LEADER"]
        return address.split(".")[0]

    def members(self):
        answer = self.pod(MEMBERS[0]).exec("etcdctl", "member", "list", "--write-out=json")
        return {each["name"]: each for each in json.loads(answer)["members"]}

    def assert_etcd_needs_a_certificate(self):
        for name, member in self.members().items():
            self.assertEqual(member["peerURLs"], [f"https://{name}.weir-etcd:2380"])
            folder = self.pod(name).volumes["tls"]
            own = "--cert", folder / "tls.crt", "--key", folder / "tls.key"
            curl = "curl", "--fail", "--cacert", folder / "ca.crt"
            run(*curl, *own, f"https://{name}.weir-etcd:2379/version")
            for scheme, port in itertools.product(["http", "https"], [2379, 2380]):
                url = f"{scheme}://{name}.weir-etcd:{port}/version"
                self.assertNotEqual(subprocess.run([*curl, url], capture_output=True).returncode, 0)

    def test_the_leaders_pod_is_killed(self):
        self.install()
        self.assert_etcd_needs_a_certificate()
        with self.losing_nothing():
            for lose_volume in False, True:
                leader = self.leader()
                self.kill(leader, lose_volume)
                self.await_ready(leader)

    def test_a_member_of_etcd_loses_its_volume(self):
        self.install()
        with self.losing_nothing():
            for name in MEMBERS[0], MEMBERS[2]:
                before = self.members()[name]["ID"]
                self.kill(name, lose_volume=True)
                self.await_ready(name)
                self.assertNotEqual(self.members()[name]["ID"], before)
        self.assert_etcd_needs_a_certificate()

        # With the third away, two that are empty must not found a second cluster.
        kubectl("scale", "statefulset/weir-etcd", "--replicas=2")
        for name in MEMBERS[:2]:
            self.kill(name, lose_volume=True)
        for name in MEMBERS[:2]:
            runner = self.kubelet.runners[name]
            join = eventually("it starts", lambda runner=runner: runner.processes)[0]
            join.expect(r"weir-etcd-2.weir-etcd port 2382.*\nThis volume is empty")

    def test_an_upgrade_raises_the_quota_of_a_full_etcd(self):
        self.install("--set=etcd.flags={--quota-backend-bytes=1000000}")
        certificates = get("secret", "weir-etcd")["data"]
        with self.assertRaisesRegex(AssertionError, "database space exceeded"):
            for _ in range(100):
                self.pod(MEMBERS[0]).exec("etcdctl", "put", "ballast", "x" * 100_000)
        self.helm(values=VALUES % "test")
        kubectl("rollout", "status", "statefulset/weir-etcd", timeout=3 * PATIENCE)
        self.assertEqual(get("secret", "weir-etcd")["data"], certificates)
        self.pod(MEMBERS[0]).exec("etcdctl", "alarm", "disarm")
        self.settle()
        with self.losing_nothing():
            rendered = run(
                "helm", "template", "weir", "k8s/weir", "--values=-", input=VALUES % "test"
            )
            [secret] = [each for each in rendered.split("\n---\n") if "immutable" in each]
            with self.assertRaisesRegex(AssertionError, "immutable"):
                kubectl("apply", "--filename=-", input=secret)

    def test_the_last_release_is_upgraded(self):
        self.install(version="old", chart=os.environ["OLD_CHART"])
        with self.losing_nothing():
            notes = self.install()
            self.assertIn("rollout restart statefulset/weir-etcd", notes)
            kubectl("rollout", "restart", "statefulset/weir-etcd")
            self.settle()
        self.assert_etcd_needs_a_certificate()


if __name__ == "__main__":
    main()
