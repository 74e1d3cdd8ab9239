"""Keeps a namespace's Pods running and reports which are ready, so that the real controllers can roll them."""

import contextlib
import json
import subprocess
import threading
import time

from tests.harness.processes import PATIENCE
from tests.k8s.node import Pod


class Runner(threading.Thread):
    """Runs one Pod until it is deleted, once the last one of its name has ended."""

    def __init__(self, node, manifest, before):
        super().__init__(daemon=True)
        self.node, self.manifest, self.before = node, manifest, before
        self.deleted = threading.Event()
        self.pod, self.ready, self.processes = None, False, []
        self.start()

    def run(self):
        if self.before:
            self.before.join()
        self.pod = Pod(self.node, self.manifest)
        for container in self.pod.spec.get("initContainers", []):
            while self.run_container(container) and not self.deleted.wait(1):
                pass
        while not self.deleted.is_set():
            self.run_container(self.pod.container)
            self.deleted.wait(1)
        self.pod.unplug()

    def run_container(self, container):
        """Returns its exit code."""
        self.pod.launch(container)
        self.processes.append(self.pod.process)
        child, probe = self.pod.process.child, container.get("readinessProbe")
        while child.poll() is None and not self.deleted.wait(1):
            if probe:
                self.report(self.pod.passes(probe["httpGet"]))
        self.report(False)
        with contextlib.suppress(OSError, ValueError, subprocess.TimeoutExpired):
            self.pod.terminate()
            child.wait(self.pod.spec["terminationGracePeriodSeconds"])
        self.pod.process.kill()
        return child.wait()

    def report(self, ready):
        if ready == self.ready:
            return
        now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        condition = {"type": "Ready", "status": str(ready), "lastTransitionTime": now}
        status = {"phase": "Running", "conditions": [condition]}
        # With the uid, this fails if the Pod has been replaced.
        patch = {"metadata": {"uid": self.pod.metadata["uid"]}, "status": status}
        subprocess.run(
            ["kubectl", "patch", "pod", self.pod.host_name, "--subresource=status"]
            + ["--namespace", self.pod.namespace, "--patch", json.dumps(patch)],
            capture_output=True,
        )
        self.ready = ready


class Kubelet:
    def __init__(self, node, namespace):
        self.node, self.runners, self.past = node, {}, []
        self.watch = subprocess.Popen(
            [
                "kubectl",
                "get",
                f"--raw=/api/v1/namespaces/{namespace}/pods?watch=1&resourceVersion=0",
            ],
            stdout=subprocess.PIPE,
        )
        threading.Thread(target=self.follow, daemon=True).start()

    def follow(self):
        with self.watch.stdout as lines:
            for event in map(json.loads, lines):
                name = event["object"]["metadata"]["name"]
                if event["type"] == "ADDED":
                    self.runners[name] = Runner(self.node, event["object"], self.runners.get(name))
                    self.past.append(self.runners[name])
                elif event["type"] == "DELETED":
                    self.runners[name].deleted.set()

    def logs(self):
        return "\n".join(
            f"--- {runner.pod.host_name}\n{process.output[-3000:]}"
            for runner in self.past
            for process in runner.processes[-2:]
        )

    def stop(self):
        self.watch.kill()
        self.watch.wait()
        for runner in self.past:
            runner.deleted.set()
            for process in runner.processes:
                process.kill()
        for runner in self.past:
            runner.join(PATIENCE)
