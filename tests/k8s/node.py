"""Stands in for a kubelet: it runs a Pod, as the API server has it, from the image's files.

Each Pod has its own addresses, is probed over IPv6, and runs as PID 1, as its user, on a read-only root. A name is a line
in /etc/hosts, and a Service of one Pod is a second address of that Pod. Resource limits, seccomp and NetworkPolicy are not applied.
"""

import base64
import itertools
import os
import re
import shutil
import signal
import ssl
import threading
import urllib.request
from pathlib import Path

from tests.harness.processes import PATIENCE, Process, eventually, run
from tests.k8s.control_plane import get

IMAGES = Path(os.environ["IMAGES"])


def bind(source, target, read_only):
    run("mount", "--bind", *(["--read-only"] if read_only else []), source, target)


def service_links(services):
    """The chart turns these off, but a client's own Pod gets them, so here every Pod does."""
    links = {}
    for service in services:
        prefix, host = (
            service["metadata"]["name"].upper().replace("-", "_"),
            service["spec"]["clusterIP"],
        )
        for each in reversed(service["spec"]["ports"]):
            port, url = str(each["port"]), f"tcp://{host}:{each['port']}"
            links |= {
                f"{prefix}_{name}": value
                for name, value in {
                    "SERVICE_HOST": host,
                    "SERVICE_PORT": port,
                    "PORT": url,
                    f"SERVICE_PORT_{each['name'].upper().replace('-', '_')}": port,
                    f"PORT_{port}_TCP": url,
                    f"PORT_{port}_TCP_PROTO": "tcp",
                    f"PORT_{port}_TCP_PORT": port,
                    f"PORT_{port}_TCP_ADDR": host,
                }.items()
            }
    return links


class Node:
    def __init__(self, folder):
        self.folder = folder
        self.numbers = itertools.count(2)
        self.hosts = folder / "hosts"
        self.hosts.touch()
        self.names, self.lock = {}, threading.Lock()
        self.point("localhost", "127.0.0.1")
        run("mount", "--types=tmpfs", "tmpfs", "/run")
        bind(self.hosts, "/etc/hosts", read_only=True)
        run(
            "ip",
            "-batch",
            "-",
            input="link set lo up\nlink add pods type bridge\n"
            "address add 198.18.0.1/15 dev pods\naddress add fd18::1/64 dev pods nodad\nlink set pods up\n",
        )

    def point(self, name, address):
        # In one write of one size, so that no reader finds it empty.
        with self.lock, self.hosts.open("r+b", buffering=0) as file:
            self.names[name] = address
            lines = "".join(f"{address} {name}\n" for name, address in self.names.items())
            file.write(lines.ljust(4096, "\n").encode())

    def claim(self, namespace, name):
        folder = self.folder / f"{namespace}-{name}"
        folder.mkdir(exist_ok=True)
        return folder


class Pod:
    def __init__(self, node, manifest):
        self.node, self.metadata, self.process = node, manifest["metadata"], None
        self.namespace, self.spec = manifest["metadata"]["namespace"], manifest["spec"]
        [self.container] = self.spec["containers"]
        number = next(node.numbers)
        self.name, self.address = f"pod{number}", f"198.18.0.{number}"
        self.host_name, self.ipv6 = manifest["metadata"]["name"], f"[fd18::{number}]"
        run(
            "ip",
            "-batch",
            "-",
            input=f"netns add {self.name}\n"
            f"link add {self.name} master pods up type veth peer name eth0 netns {self.name}\n",
        )
        run(
            "ip",
            "-netns",
            self.name,
            "-batch",
            "-",
            input=f"link set lo up\naddress add {self.address}/15 dev eth0\n"
            f"address add fd18::{number}/64 dev eth0 nodad\nlink set eth0 up\n",
        )
        services = get("--namespace", self.namespace, "services")["items"]
        self.links = service_links(services)
        self.take_names(services)

        self.volumes = {each["name"]: self.make_volume(node, each) for each in self.spec["volumes"]}
        self.refresh()

    def take_names(self, services):
        for service in services:
            name, spec = service["metadata"]["name"], service["spec"]
            if spec["clusterIP"] == "None" and name == self.spec.get("subdomain"):
                self.node.point(f"{self.host_name}.{name}", self.address)
            elif spec["selector"] == {"statefulset.kubernetes.io/pod-name": self.host_name}:
                # With the hardware address of the Pod before it, which the others have cached.
                address = spec["clusterIP"]
                hardware = ":".join(f"{int(each):02x}" for each in f"2.0.{address}".split("."))
                run("ip", "-netns", self.name, "link", "set", "eth0", "address", hardware)
                run("ip", "-netns", self.name, "address", "add", f"{address}/15", "dev", "eth0")
                self.node.point(f"{name}.{self.namespace}.svc", address)

    def start(self):
        for container in self.spec.get("initContainers", []):
            self.launch(container)
            assert self.exit_code() == 0, self.process.output
        self.launch(self.container)

    def launch(self, container):
        self.enter(container)
        self.environment = {"PATH": "/usr/sbin:/usr/bin", "HOSTNAME": self.host_name, **self.links}
        for variable in container.get("env", []):
            self.environment[variable["name"]] = self.value_of(variable)
        self.process = Process(
            *self.inside(map(self.expand, container["command"])), env=self.environment
        )

    def unplug(self):
        run("ip", "link", "delete", self.name)

    def enter(self, container):
        image = (IMAGES / container["image"].removeprefix("localhost/")).resolve()
        self.user = container["securityContext"]
        self.root = self.node.folder / f"{self.name}-{container['name']}-root"
        if self.root.exists():
            return
        self.root.mkdir()
        (image / "etc/hosts").touch()
        bind(image, self.root, self.user["readOnlyRootFilesystem"])
        bind("/dev", self.root / "dev", read_only=False)
        bind(self.node.hosts, self.root / "etc/hosts", read_only=True)
        for mount in container["volumeMounts"]:
            path = mount["mountPath"].lstrip("/")
            (image / path).mkdir(parents=True, exist_ok=True)
            bind(self.volumes[mount["name"]], self.root / path, mount.get("readOnly"))

    def inside(self, command):
        return [
            *(shutil.which("ip"), "netns", "exec", self.name),
            *("unshare", "--uts", "sh", "-c", 'hostname "$0" && exec "$@"', self.host_name),
            *("unshare", "--pid", "--fork", "--mount-proc", f"--root={self.root}"),
            f"--setuid={self.user['runAsUser']}",
            f"--setgid={self.user['runAsGroup']}",
            *command,
        ]

    def exec(self, *command):
        return run(*self.inside(command), env=self.environment)

    def terminate(self):
        parent = self.process.child.pid
        os.kill(int(Path(f"/proc/{parent}/task/{parent}/children").read_text()), signal.SIGTERM)

    def exit_code(self):
        return self.process.child.wait(PATIENCE)

    def make_volume(self, node, volume):
        claim = volume.get("persistentVolumeClaim", {}).get("claimName")
        folder = node.claim(self.namespace, claim or f"{self.name}-{volume['name']}")
        if "emptyDir" in volume:
            folder.chmod(0o777)
        elif group := self.spec["securityContext"].get("fsGroup"):
            os.chown(folder, 0, group)
            folder.chmod(0o2775)
        return folder

    def secret(self, name):
        data = get("--namespace", self.namespace, "secret", name)["data"]
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    def refresh(self):
        """Brings ConfigMaps and Secrets up to date, by swapping a symlink as a kubelet does."""
        for volume in self.spec["volumes"]:
            if source := volume.get("configMap"):
                files = get("--namespace", self.namespace, "configmap", source["name"])["data"]
            elif source := volume.get("secret"):
                files = self.secret(source["secretName"])
            else:
                continue
            if "items" in source:
                files = {item["path"]: files[item["key"]] for item in source["items"]}
            folder, version = self.volumes[volume["name"]], f"..{os.urandom(4).hex()}"
            (folder / version).mkdir()
            for name, text in files.items():
                (folder / version / name).write_text(text)
                if not (folder / name).is_symlink():
                    (folder / name).symlink_to(f"..data/{name}")
            (folder / "..next").symlink_to(version)
            (folder / "..next").replace(folder / "..data")

    def value_of(self, variable):
        match variable.get("valueFrom"):
            case {"secretKeyRef": source}:
                return self.secret(source["name"])[source["key"]]
            case {"fieldRef": source}:
                return self.metadata[source["fieldPath"].removeprefix("metadata.")]
        return self.expand(variable["value"])

    def expand(self, word):
        return re.sub(
            r"\$\$|\$\((\w+)\)",
            lambda match: self.environment.get(match[1], match[0]) if match[1] else "$",
            word,
        )

    def passes(self, probe):
        ports = {port["name"]: port["containerPort"] for port in self.container.get("ports", [])}
        port = ports.get(probe["port"], probe["port"])
        url = f"{probe['scheme'].lower()}://{self.ipv6}:{port}{probe['path']}"
        try:  # A kubelet does not check certificates either.
            urllib.request.urlopen(
                url, timeout=PATIENCE, context=ssl._create_unverified_context()
            ).close()
        except OSError:
            return False
        return True

    def await_probes(self):
        def passes(probe):
            assert self.process.child.poll() is None, self.process.output
            return self.passes(probe["httpGet"])

        for kind in "startupProbe", "livenessProbe", "readinessProbe":
            if probe := self.container.get(kind):
                eventually(f"the {kind} passes", lambda probe=probe: passes(probe))
