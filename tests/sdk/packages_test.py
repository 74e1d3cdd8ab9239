"""Installs the SDKs outside the checkout, and follows the README and the tutorials with them."""

import os
import re
import shutil
import tempfile
import unittest
from pathlib import Path

from tests.harness.processes import ROOT, Process, main, run

BUILD = Path(os.environ["WEIR"]).parent
PACKAGES = BUILD / "packages"


def blocks_in(page):
    return re.findall(r"```(\w+)\n(.*?)```", (ROOT / page).read_text(), re.S)


def pattern_of(line):
    return "(?m)^" + ".*".join(map(re.escape, line.split("…"))) + "$"


class Newcomer(unittest.TestCase):
    def setUp(self):
        self.home = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.home / "weir").mkdir()
        (self.home / "weir/build").symlink_to(BUILD)
        node = Path(shutil.which("node")).parent
        path = f"{self.home}/.venv/bin:{BUILD}:/usr/bin:/bin:{node}"
        self.variables = os.environ | {
            "PATH": path,
            "WEIR": f"{self.home}/weir",
            "PIP_NO_INDEX": "1",
        }
        self.worker = None

    def sh(self, line):
        return run("bash", "-c", line, cwd=self.home, env=self.variables, timeout=300)

    def start(self, line):
        process = Process("bash", "-c", f"exec {line}", cwd=self.home, env=self.variables)
        self.addCleanup(process.kill)
        return process

    def type_in(self, command, lines):
        """Each line that the page shows must be among those that the command prints."""
        if command == "weir dev":
            process = self.start(
                f"{command} --listen 127.0.0.1:0 --http 127.0.0.1:0 --log-level info"
            )
            self.variables["WEIR_ADDRESS"] = process.expect(r"is ready address=(\S+)")
        elif "weir-worker" in command:
            if self.worker:
                self.worker.kill()
            process = self.worker = self.start(command)
            process.expect("connected to the coordinator")
        else:
            output = self.sh(f"{command} 2>&1 || true" if lines else command)
            for line in lines:
                self.assertRegex(output, pattern_of(line), command)
            return
        for line in lines:
            process.expect(pattern_of(line))

    def follow(self, page, file):
        for language, text in blocks_in(page):
            if language == "console":
                for each in text.split("$ ")[1:]:
                    command, *lines = each.splitlines()
                    self.type_in(command, lines)
            elif language != "sh":
                named = re.match(r"(?:#|//) (\w+\.\w+)\n", text)
                with (self.home / (named[1] if named else file)).open("a") as source:
                    source.write(text)


class Tutorials(Newcomer):
    def follow_tutorial(self, language, file):
        self.follow(f"docs/tutorial-{language}.md", file)
        whole = (ROOT / "examples/tutorial" / file).read_text()
        self.assertEqual((self.home / file).read_text().split(), whole.split())

    def test_python_and_the_readme(self):
        self.follow_tutorial("python", "pipeline.py")
        self.follow("README.md", "tasks.py")
        (self.home / "test_it.py").write_text(
            "from pipeline import count_words\n"
            "def test_it(weir_coordinator):\n"
            "    weir_coordinator.start_worker('pipeline')\n"
            "    assert count_words.submit('a b').result(60) == 2\n"
        )
        self.sh("python -m pytest test_it.py")
        self.sh(
            f"{BUILD}/python-new/bin/mypy --strict --python-executable .venv/bin/python pipeline.py many.py"
        )

    def test_typescript(self):
        self.follow_tutorial("typescript", "pipeline.ts")
        (self.home / "required.cts").write_text(
            "import { App } from 'weir-sdk';\nnew App().pool('a', { limit: 1 });"
        )
        tsc = f"{ROOT}/node_modules/.bin/tsc --strict --module node16 --target es2022 --types node"
        self.sh(f"{tsc} pipeline.ts required.cts && node required.cjs")


class Sources(Newcomer):
    def repository(self):
        """Of the files as they are now."""
        files = run(
            "git",
            "ls-files",
            "-co",
            "--exclude-standard",
            "sdk",
            "protos",
            "package*.json",
            cwd=ROOT,
        )
        self.sh("git init -q -b main repository")
        run("cp", "--parents", *files.split(), self.home / "repository", cwd=ROOT)
        self.sh("cd repository && git add . && git -c user.name=test -c user.email= commit -qm all")
        return f"git+file://{self.home}/repository"

    def test_python_from_the_sdist_and_from_git(self):
        self.sh("python3 -m venv --system-site-packages .venv")
        for source in (
            f"{PACKAGES}/weir[-_]sdk-*.tar.gz",
            f"'{self.repository()}#subdirectory=sdk/python'",
        ):
            self.sh(f"pip install --no-build-isolation {source}")
            self.assertIn("--slots", self.sh("weir-worker --help"))
            self.sh("pip uninstall --yes weir-sdk")

    def test_typescript_from_git(self):
        self.sh(f"npm init --yes && npm install '{self.repository()}'")
        self.assertIn("--slots", self.sh("npx --no -- weir-worker --help"))


if __name__ == "__main__":
    main()
