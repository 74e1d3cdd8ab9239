"""Runs the commands of examples/README.md and of the docs' walks."""

import json
import os
import shutil
import tempfile
import unittest
from pathlib import Path

from tests.harness.peers import Upstream
from tests.harness.processes import ROOT, Process, commands_in, main, run

BUILD = Path(os.environ["WEIR"]).parent
README = "examples/README.md"
COPY = Path(tempfile.mkdtemp())


def setUpModule():
    unittest.addModuleCleanup(shutil.rmtree, COPY)
    for folder in "examples", "protos":
        shutil.copytree(ROOT / folder, COPY / folder)
    (COPY / "build").symlink_to(BUILD)
    run("bash", "-c", commands_in(README, "The protocol")[0], cwd=COPY)


class Example(unittest.TestCase):
    def setUp(self):
        self.home = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.address = "127.0.0.1:0"
        self.key = ""

    def options(self, **variables):
        path = f"{BUILD}:{os.environ['PATH']}"
        return {
            "cwd": COPY,
            "env": {
                "PATH": path,
                "HOME": self.home,
                "WEIR_ADDRESS": self.address,
                "WEIR_API_KEY": self.key,
                **variables,
            },
        }

    def start(self, line, **variables):
        process = Process("bash", "-c", f"exec {line}", **self.options(**variables))
        self.addCleanup(process.kill)
        return process

    def sh(self, line):
        return run("bash", "-c", line.replace("127.0.0.1:7430", self.address), **self.options())

    def start_coordinator(self, line="weir coordinator --data .weir"):
        line = line.replace(".weir", "~/data") + f" --listen {self.address} --http 127.0.0.1:0"
        self.coordinator = self.start(line, WEIR_API_KEYS=self.key and f"admin:{self.key}")
        self.address = self.coordinator.expect(r"is ready address=(\S+)")

    def follow(self, commands, upstream=None):
        """Returns the output of each command that is not for the background."""
        outputs = []
        for line in commands:
            line = line.replace("127.0.0.1:8080", upstream.address) if upstream else line
            if line.startswith("weir coordinator"):
                self.start_coordinator(line.removesuffix("&"))
            elif line.endswith("&"):
                self.start(line.removesuffix("&"))
            else:
                outputs.append(self.sh(line))
        return outputs


class Readme(Example):
    def shout(self, commands):
        self.key = "0123456789abcdef0123456789abcdef"
        self.start_coordinator()
        self.assertEqual([output.strip() for output in self.follow(commands)], ["HELLO"])

    def test_protocol(self):
        self.shout(commands_in(README, "The protocol")[1:])

    def test_cpp(self):
        self.shout(commands_in(README, "C++"))

    def test_grpcurl(self):
        self.start_coordinator()
        described, *answers = self.follow(commands_in(README, "grpcurl"))
        pool, submitted, explained, stats = map(json.loads, answers)
        self.assertIn("rpc Submit", described)
        self.assertEqual(pool["pool"]["limit"], 1)
        self.assertEqual(submitted["answers"][0]["outcome"], "CREATED")
        self.assertEqual(explained["state"], "QUEUED")
        self.assertIn(
            ("embed", "1"), [(each["name"], each.get("queued")) for each in stats["types"]]
        )

    def test_types(self):
        run("/usr/bin/mypy", cwd=COPY / "examples/protocol")


class Recipes(Example):
    def upstream(self, script=()):
        upstream = self.enterContext(Upstream(script))
        self.addCleanup(upstream.shutdown)
        return upstream

    def test_a_folder_reaches_a_server_that_is_busy_at_first(self):
        (self.home / "notes").mkdir()
        for name in "abc":
            (self.home / "notes" / name).write_text(name)
        upstream = self.upstream([503])
        commands = commands_in("docs/recipes.md", "A folder into an embedding server on one GPU")
        watched, ran = self.follow(commands, upstream)
        self.assertIn("3 ingested, 0 unchanged, 0 deleted, 0 failed", watched)
        self.assertEqual(ran, "the GPU is mine\n")
        self.assertIn("0 ingested, 3 unchanged", self.sh(commands[2]))
        self.assertEqual(sorted(upstream.requests[1:]), [b"a", b"b", b"c"])

    def test_callers_share_one_request(self):
        upstream = self.upstream()
        commands = commands_in("docs/recipes.md", "A slow API shared by many callers")
        self.assertEqual(self.follow(commands, upstream), ["answer\n" * 20])
        self.assertEqual(self.follow(commands[-1:], upstream), ["answer\n" * 20])
        self.assertEqual(len(upstream.requests), 1)

    def test_a_cooldown_skips_or_delays(self):
        commands = commands_in("docs/recipes.md", "Regeneration with a cooldown")
        outputs = self.follow(
            [line.replace("weir submit", "weir --json submit") for line in commands]
        )
        answers = [json.loads(output) for output in outputs]
        self.assertEqual(
            [answer["outcome"] for answer in answers],
            ["CREATED", "COOLDOWN", "CREATED", "CREATED", "CREATED", "REPLACED"],
        )
        self.assertEqual(
            [answer["state"] for answer in answers[3:]], ["SUCCEEDED", "SCHEDULED", "SCHEDULED"]
        )


class Security(Example):
    def test_two_tenants_and_an_operator(self):
        """Each command with a comment must print that, and each other must succeed."""
        script, expected = [], []
        for line in commands_in("docs/security.md", "Two tenants and an operator"):
            command, _, comment = line.partition("  # ")
            if line.startswith("weir coordinator"):
                script += [
                    line.replace("&", "--listen 127.0.0.1:0 --http 127.0.0.1:0 2>log &"),
                    "until grep -qs 'is ready' log; do sleep 0.01; done",
                    r"export WEIR_ADDRESS=$(grep -oP 'is ready address=\K\S+' log)",
                ]
            elif comment:
                script.append(f"{{ {command}; }} >{len(expected)}.out 2>&1 || true")
                expected.append(comment)
            else:
                script.append(line)
        walk = self.start(
            'bash -ec "$WALK"', WALK="\n".join(["cd", *script, "echo walked", "wait"])
        )
        walk.expect("walked")
        self.assertEqual(len(expected), 10)
        for number, comment in enumerate(expected):
            self.assertRegex((self.home / f"{number}.out").read_text(), rf"\b{comment}\b")


if __name__ == "__main__":
    main()
