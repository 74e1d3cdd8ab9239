"""Runs the commands of examples/README.md and of the docs' walks."""

import http.server
import json
import os
import re
import shutil
import sqlite3
import tempfile
import unittest
from contextlib import closing
from pathlib import Path

import jsonschema

from tests.harness.peers import Upstream, in_background
from tests.harness.processes import ROOT, Process, commands_in, eventually, main, run

BUILD = Path(os.environ["WEIR"]).parent
README = "examples/README.md"
PYTHON = "/usr/bin/python3 -B"
COPY = Path(tempfile.mkdtemp())


def setUpModule():
    unittest.addModuleCleanup(shutil.rmtree, COPY)
    for folder in "docs", "examples", "protos":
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
                "TMPDIR": self.home,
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

    def upstream(self, script=()):
        upstream = self.enterContext(Upstream(script))
        self.addCleanup(upstream.shutdown)
        return upstream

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


class Services(Example):
    schema = json.loads((ROOT / "docs/service.schema.json").read_text())

    def check(self, kind, value):
        jsonschema.validate(value, {"$defs": self.schema["$defs"], "$ref": f"#/$defs/{kind}"})

    def test_go(self):
        self.key = "0123456789abcdef0123456789abcdef"
        self.start_coordinator()
        url = self.coordinator.expect(r"http=(\S+)")
        build, serve, work, submit = commands_in(README, "Go")
        self.sh(build)
        service = self.start(serve.replace("serve &", "-listen 127.0.0.1:0 serve"))
        address = service.expect(r"serving at (\S+)\n")
        self.start(work.replace("127.0.0.1:8080", address).removesuffix("&"))
        text = self.home / "text"
        text.write_bytes("\ufeff\r\none two\r\nthree\r\n\r\n\r\nfour\r\n\r\nfour\r\n".encode())
        submit = submit.replace("submit docs/events.md", f"-coordinator {url} submit {text}")
        self.assertEqual(self.sh(submit), "counting 3 paragraphs\n5 words\n")

    def test_the_schema_has_the_fields_of_the_proto(self):
        fields = "import weir.v1.service_pb2 as s; print(*s.ServiceReply.DESCRIPTOR.fields_by_name)"
        self.assertCountEqual(
            run(*PYTHON.split(), "-c", fields, cwd=COPY / "examples/protocol").split(),
            self.schema["$defs"]["reply"]["properties"],
        )
        for wrong in {"result": "a", "error": "b"}, {"sleep": "1h"}, {"timeout": "1s"}:
            self.assertRaises(jsonschema.ValidationError, self.check, "reply", wrong)

    def test_the_manual_and_the_worker_keep_to_the_schema(self):
        blocks = re.findall(r"```json\n(.*?)```", (ROOT / "docs/services.md").read_text(), re.S)
        spawn, resumed, streamed = blocks
        self.check("request", json.loads(resumed))
        answers = [spawn, '{"wait_for_signal": "go", "timeout": "0.001s"}', streamed]
        for line in "\n".join(answers).split("\n"):
            self.check("reply", json.loads(line or "{}"))
        posted = []

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                posted.append(self.rfile.read(int(self.headers["Content-Length"])))
                self.send_response(200)
                self.send_header("Content-Type", "application/vnd.weir+ndjson")
                self.end_headers()
                self.wfile.write(answers.pop(0).encode())

        service = self.enterContext(http.server.HTTPServer(("127.0.0.1", 0), Handler))
        in_background(service.serve_forever)
        self.addCleanup(service.shutdown)
        self.start_coordinator()
        self.start(f"weir worker --type top --post http://127.0.0.1:{service.server_port}/")
        self.start("weir worker --type embed -- cat")
        self.assertEqual(self.sh("weir submit top 7 --wait"), "Once upon a time")
        self.assertEqual(len(posted), 3)
        for request in map(json.loads, posted[1:]):
            self.check("request", request)
            self.assertLessEqual(set(request), set(self.schema["$defs"]["request"]["properties"]))


class Recipes(Example):
    def recipe(self, heading):
        return commands_in("docs/recipes.md", heading)

    def check(self, commands, upstream=None):
        """Each command with a comment must print that."""
        foreground = [line for line in commands[1:] if not line.endswith("&")]
        for line, output in zip(foreground, self.follow(commands, upstream), strict=True):
            if comment := line.partition("  # ")[2]:
                self.assertRegex(output, rf"\b{re.escape(comment)}\b", line)

    def test_the_page_shows_the_configs(self):
        shown = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/recipes.md").read_text(), re.S)
        self.assertCountEqual(shown, map(Path.read_text, ROOT.glob("examples/recipes/*")))

    def test_a_folder(self):
        self.check(self.recipe("Feed a folder to one GPU"))

    def test_a_folder_reaches_a_server_that_is_busy_at_first(self):
        upstream = self.upstream([503])
        command, post = "-- examples/count-words.sh", "--post http://127.0.0.1:8080/embed"
        commands = self.recipe("Feed a folder to one GPU")
        self.check([line.replace(command, post) for line in commands], upstream)
        self.assertCountEqual(
            upstream.requests[1:], map(Path.read_bytes, COPY.glob("docs/from-*.md"))
        )

    def test_models(self):
        self.check(self.recipe("Serve several models from one GPU"))

    def test_callers_share_one_request(self):
        coordinator, serve, *commands = self.recipe("Share a slow API")
        server = self.start(serve.replace("8080", "0").removesuffix("&"), PYTHONUNBUFFERED="1")
        port = server.expect(r"port (\d+) ")
        self.check([coordinator, *(line.replace("8080", port) for line in commands)])
        self.sh(f"weir fetch http://127.0.0.1:{port}/budget.yaml")
        server.expect("GET /budget.yaml")
        self.assertEqual(server.output.count("GET /gpu.yaml"), 1)

    def test_budgets(self):
        self.check(self.recipe("Give each customer a budget"))

    def test_a_cooldown_skips_or_delays(self):
        self.check(self.recipe("Let each user regenerate once a minute"))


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


class PythonGuides(Example):
    def setUp(self):
        super().setUp()
        self.start_coordinator()

    def options(self, **variables):
        return super().options(PYTHONPATH=ROOT / "sdk/python", **variables) | {"cwd": self.home}

    def save_programs(self, page):
        """A block goes to the file that its first line names, or else to tasks.py."""
        for block in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.S):
            named = re.match(r"# (\w+\.py)\n", block)
            with (self.home / (named[1] if named else "tasks.py")).open("a") as file:
                file.write(block)

    def start_worker(self, app):
        worker = self.start(f"{PYTHON} -m weir {app}")
        worker.expect("connected to the coordinator")
        return worker

    def check_sessions(self, page, flags=""):
        self.save_programs(page)
        self.start_worker(f"tasks:app {flags}")
        sessions = re.findall(r"```pycon\n(.*?)```", (ROOT / page).read_text(), re.S)
        self.assertTrue(sessions)
        (self.home / "page.txt").write_text("\n".join([">>> from tasks import *", *sessions]))
        self.sh(f"{PYTHON} -m doctest page.txt")

    def test_dedup(self):
        self.check_sessions("docs/dedup.md")

    def test_pools(self):
        self.check_sessions("docs/pools.md")
        *_, keys, reset = self.follow(commands_in("docs/pools.md", "Give each customer a plan"))
        self.assertRegex(keys, r"example.com +0 +8 +100/1m +0 +pool set")
        self.assertIn("host:example.com has a limit of 2,", reset)

    def test_gpus(self):
        self.check_sessions("docs/gpus.md", "--capacity 16")
        commands = commands_in("docs/gpus.md", "Commands and services")
        self.assertEqual(self.follow(commands, self.upstream()), ["answer\n"])

    def test_pipelines(self):
        self.check_sessions("docs/pipelines.md")

    def test_a_killed_relay_neither_loses_nor_repeats_a_job(self):
        self.save_programs("docs/production.md")
        worker = self.start_worker("shop:app")
        orders = "db = shop.connect(); [shop.place_order(db, 'tea') for _ in range(3)]"
        self.sh(f'{PYTHON} -c "import shop; {orders}"')
        db = self.enterContext(closing(sqlite3.connect(self.home / "shop.db")))

        def rows():
            return db.execute("SELECT * FROM outbox").fetchall()

        def await_successes(count):
            command = "weir count --state succeeded"
            eventually(f"{count} jobs have succeeded", lambda: int(self.sh(command)) >= count)

        # The lock holds the relay between its submission and its delete.
        db.execute("BEGIN IMMEDIATE")
        relay = self.start(f"{PYTHON} relay.py")
        await_successes(3)
        relay.kill()
        db.rollback()
        self.assertEqual(len(rows()), 3)

        self.sh(f'{PYTHON} -c "import shop; {orders}"')
        self.start(f"{PYTHON} relay.py")
        eventually("the outbox is empty", lambda: not rows())
        await_successes(6)
        self.assertEqual(int(self.sh("weir count")), 6)
        worker.expect("sent the receipt", times=6)
        self.assertCountEqual(re.findall(r"receipt for order (\d)", worker.output), "123456")


if __name__ == "__main__":
    main()
