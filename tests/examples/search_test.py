"""Runs examples/search with its real model. `make test-search` gives it a Python with spaCy."""

import os
import re
import sys
import tempfile
import unittest
from pathlib import Path

from tests.harness.processes import ROOT, Process, main, run

WEIR = os.environ["WEIR"]


class Search(unittest.TestCase):
    def start(self, *command):
        process = Process(*command, **self.options)
        self.addCleanup(process.kill)
        return process

    def test_it_finds_by_meaning_and_embeds_only_what_is_new(self):
        home = Path(self.enterContext(tempfile.TemporaryDirectory()))
        env = {"PYTHONPATH": ROOT / "sdk/python", "PYTHONDONTWRITEBYTECODE": "1"}
        self.options = {"cwd": ROOT, "env": env}
        ports = "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"
        coordinator = self.start(WEIR, "coordinator", "--data", home / "data", *ports)
        env["WEIR_ADDRESS"] = coordinator.expect(r"is ready address=(\S+)")
        app = "examples.search.search:app"
        worker = self.start(sys.executable, "-m", "weir", app, "--capacity", "1000")

        def search(folder, question):
            command = sys.executable, "examples/search/search.py", folder, question
            return run(*command, timeout=300, **self.options)

        def embedded():
            return int(run(WEIR, "count", "--state", "succeeded", **self.options))

        readme = (ROOT / "examples/README.md").read_text()
        question, answer = re.search(r'(?s)py docs "(.*?)".*?\n(docs/.*?\n)', readme).groups()
        self.assertIn(answer, search("docs", question))
        before = embedded()
        search("docs", "another question")
        self.assertEqual(embedded(), before + 1)

        # No word of the question is in its answer.
        (home / "a.md").write_text("The bank raised its interest rates again this year.")
        (home / "b.md").write_text("My puppy chased a kitten around the garden.")
        self.assertRegex(search(home, "dogs and cats"), r"\A\S+/b.md: My puppy")

        self.assertEqual(worker.output.count("loaded model"), 1)
        batches = re.findall(r"a batch of (\d+), of (\d+) to", worker.output)
        self.assertEqual(max(int(texts) for texts, _ in batches), 64)
        self.assertLessEqual(max(int(texts) * int(least) for texts, least in batches), 1000)


if __name__ == "__main__":
    main()
