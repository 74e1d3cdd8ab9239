"""Gives each test a namespace of its own on one control plane."""

import functools
import os
import unittest
from pathlib import Path

from tests.harness.processes import eventually, run
from tests.k8s import control_plane
from tests.k8s.control_plane import get, kubectl
from tests.k8s.node import Node

FOLDER = Path(os.environ["SCRATCH"])
NODE = Node(FOLDER)


@functools.cache
def start_control_plane():
    control_plane.start(FOLDER)
    for kind in "ScaledObject", "TriggerAuthentication":
        control_plane.accept_kind("keda.sh", "v1alpha1", kind)
    for kind in "ServiceMonitor", "PrometheusRule":
        control_plane.accept_kind("monitoring.coreos.com", "v1", kind)


class Release(unittest.TestCase):
    def setUp(self):
        start_control_plane()
        self.namespace = self._testMethodName.replace("_", "-")[:40].strip("-")
        self.host = f"weir.{self.namespace}.svc"
        kubectl("create", "namespace", self.namespace)
        kubectl(
            "label", "namespace", self.namespace, "pod-security.kubernetes.io/enforce=restricted"
        )
        kubectl("config", "set-context", "--current", f"--namespace={self.namespace}")
        eventually("it has an account", lambda: get("serviceaccounts")["items"])

    def helm(self, *flags, values="{}", chart="k8s/weir"):
        return run(
            "helm", "upgrade", "--install", "weir", chart, *flags, "--values=-", input=values
        )

    def make_certificate(self):
        """The Secret weir-tls, unless it exists."""
        if get("secrets", "--field-selector=metadata.name=weir-tls")["items"]:
            return
        names = ",".join(f"DNS:weir{each}.{self.namespace}.svc" for each in ("", "-0", "-1", "-2"))
        run(
            *("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=weir"),
            *("-addext", f"subjectAltName={names}", "-keyout", "tls.key", "-out", "tls.crt"),
            cwd=FOLDER,
        )
        files = "--from-file=tls.key", "--from-file=tls.crt", "--from-file=ca.crt=tls.crt"
        kubectl("create", "secret", "generic", "weir-tls", *files, cwd=FOLDER)
