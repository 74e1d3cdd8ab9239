"""A real etcd, API server and controllers. They take their usual ports, so give them a network of their own."""

import json
import os
import secrets
import subprocess

from tests.harness.processes import Process, eventually, run


def kubectl(*arguments, **options):
    return run("kubectl", *arguments, **options)


def get(*arguments):
    return json.loads(kubectl("get", "--output=json", *arguments))


def create(manifest, *flags):
    kubectl("create", "--filename=-", *flags, input=json.dumps(manifest))


def start(folder):
    token = secrets.token_hex()
    (folder / "tokens").write_text(f"{token},admin,admin,system:masters\n")
    run("openssl", "genrsa", "-out", folder / "accounts.key")
    os.environ.update(HOME=str(folder), KUBECONFIG=str(folder / "kubeconfig"))
    kubectl(
        "config",
        "set-cluster",
        "test",
        "--server=https://127.0.0.1:6443",
        f"--certificate-authority={folder}/apiserver.crt",
    )
    kubectl("config", "set-credentials", "admin", f"--token={token}")
    kubectl("config", "set-context", "test", "--cluster=test", "--user=admin")
    kubectl("config", "use-context", "test")

    Process("etcd", f"--data-dir={folder}/etcd")
    server = Process(
        "kube-apiserver",
        "--etcd-servers=http://127.0.0.1:2379",
        f"--cert-dir={folder}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        "--service-cluster-ip-range=198.19.0.0/24",
        f"--token-auth-file={folder}/tokens",
        "--authorization-mode=RBAC",
        "--service-account-issuer=test",
        f"--service-account-key-file={folder}/accounts.key",
        f"--service-account-signing-key-file={folder}/accounts.key",
    )
    server.expect("Serving securely")
    eventually(
        "the API server is ready",
        lambda: (
            subprocess.run(["kubectl", "get", "--raw=/readyz"], capture_output=True).returncode == 0
        ),
    )
    Process(
        "kube-controller-manager",
        f"--kubeconfig={folder}/kubeconfig",
        "--leader-elect=false",
        "--secure-port=0",
        f"--service-account-private-key-file={folder}/accounts.key",
    )


def accept_kind(group, version, kind):
    """Lets the API server store an operator's objects. It checks nothing about them."""
    name = f"{kind.lower()}s.{group}"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    create(
        {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": name},
            "spec": {
                "group": group,
                "scope": "Namespaced",
                "names": {"kind": kind, "plural": f"{kind.lower()}s"},
                "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
            },
        }
    )
    kubectl("wait", "--for=condition=Established", f"crd/{name}")
