"""Large values through both SDKs: how much memory they take, and with a bucket."""

import filecmp
import json
import os
import random
import socket
import subprocess
import tempfile
import unittest
from pathlib import Path

from tests.harness.processes import ROOT, Process, eventually, main, run

WEIR = os.environ["WEIR"]
MB = int(os.environ.get("VALUE_MB", 200))
PYTHON = "/usr/bin/python3"
WORKERS_AND_CLIENTS = {
    "Python": ([PYTHON, "-m", "weir", "tests.sdk.copier:app"], [PYTHON, "tests/sdk/copier.py"]),
    "TypeScript": (
        ["node", "sdk/typescript/dist/worker/cli.js", "tests/sdk/copier.mjs"],
        ["node", "tests/sdk/copier.mjs"],
    ),
}


class Large(unittest.TestCase):
    def setUp(self):
        self.home = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.variables = os.environ | {"PYTHONPATH": f"{ROOT}/sdk/python", "no_proxy": "*"}

    def start(self, *command):
        process = Process(*command, cwd=ROOT, env=self.variables)
        self.addCleanup(process.kill)
        return process

    def start_coordinator(self, config=""):
        (self.home / "weir.yaml").write_text(config)
        places = f"--data {self.home}/data --config {self.home}/weir.yaml"
        ports = "--listen 127.0.0.1:0 --http 127.0.0.1:0"
        coordinator = self.start(WEIR, "coordinator", *places.split(), *ports.split())
        self.variables["WEIR_ADDRESS"] = coordinator.expect(r"is ready address=(\S+)")

    def start_bucket(self):
        """Returns a function that lists it."""
        sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(8)]
        ports = {}
        for service in "master", "volume", "filer", "s3":
            for suffix, kind in ("", ""), (".grpc", "grpc-"):
                with sockets.pop() as held:
                    ports[f"-{service}.port{suffix}"] = port = held.getsockname()[1]
                self.addCleanup(Path(f"/tmp/seaweedfs-{service}-{kind}{port}.sock").unlink, True)
        keys = {"accessKey": "AKIDWEIR", "secretKey": "secret"}
        user = {"name": "weir", "actions": ["Admin"], "credentials": [keys]}
        (self.home / "s3.json").write_text(json.dumps({"identities": [user]}))
        self.start(
            *f"""weed -logtostderr server -dir={self.home} -ip=127.0.0.1 -ip.bind=127.0.0.1
            -master.peers=none -master.telemetry=false -metricsPort=0 -master.volumeSizeLimitMB=256
            -volume.max=32 -volume.minFreeSpace=0 -s3 -s3.port.iceberg=0
            -s3.config={self.home}/s3.json""".split(),
            *(f"{flag}={port}" for flag, port in ports.items()),
        ).expect("Start Seaweed S3 API Server")
        url = f"http://127.0.0.1:{ports['-s3.port']}"
        self.variables = {k: v for k, v in self.variables.items() if not k.startswith("AWS_")} | {
            "AWS_ENDPOINT_URL": url,
            "AWS_ACCESS_KEY_ID": "AKIDWEIR",
            "AWS_SECRET_ACCESS_KEY": "secret",
        }

        def request(method, path="", *more):
            flags = "-sf --aws-sigv4 aws:amz:us-east-1:s3 --user AKIDWEIR:secret"
            header = "-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"
            command = ["curl", *flags.split(), *header, "-X", method, f"{url}/bucket{path}", *more]
            return subprocess.run(command, env=self.variables, capture_output=True, text=True)

        eventually("the bucket exists", lambda: request("PUT").returncode == 0)
        # After its first write, it holds up the others until it is 15 s old.
        for _ in range(2):
            eventually("it takes a write", lambda: request("PUT", "/x", "-dx").returncode == 0)
        return lambda: request("GET", "?list-type=2").stdout

    def copy(self, sdk, how, megabytes):
        """Returns by how many MB the worker and the client have grown."""
        source, target = self.home / "source", self.home / "target"
        source.write_bytes(random.randbytes(1_000_000) * megabytes)
        command, client = WORKERS_AND_CLIENTS[sdk]
        worker = self.start(*command)
        growth = run(*client, how, source, target, cwd=ROOT, env=self.variables)
        worker.child.terminate()
        worker.child.wait()
        self.assertTrue(filecmp.cmp(source, target, shallow=False))
        print(f"{sdk}, {megabytes} MB as {how}: the worker and the client grew by {growth}", end="")
        return list(map(int, growth.split()))

    def test_a_file_is_never_in_memory_whole(self):
        self.start_coordinator()
        for sdk in WORKERS_AND_CLIENTS:
            self.assertLess(max(self.copy(sdk, "file", MB)), 150)

    def test_bytes_are_copied_only_where_they_could_change(self):
        self.start_coordinator()
        self.assertLess(max(self.copy("Python", "bytes", MB)), MB + 50)
        worker, client = self.copy("TypeScript", "bytes", MB)
        self.assertLess(worker, 2 * MB + 150)
        self.assertLess(client, 3 * MB + 150)

    def test_with_a_bucket(self):
        listing = self.start_bucket()
        self.start_coordinator("blobs: s3://bucket/weir")
        self.copy("Python", "file", 20)
        self.copy("TypeScript", "bytes", 20)
        self.assertEqual(listing().count("<Key>weir/"), 4)


if __name__ == "__main__":
    main()
