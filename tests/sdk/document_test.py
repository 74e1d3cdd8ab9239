"""The life of one large document in the tutorial's pipeline. DOCUMENT_MB gives its size."""

import hashlib
import os
import random
import re
import tempfile
import time
import unittest
from pathlib import Path

import numpy

from tests.harness.processes import ROOT, Process, eventually, main, run

WEIR = os.environ["WEIR"]
SIZE = int(float(os.environ.get("DOCUMENT_MB", 2)) * 1e6)
WORDS_IN_PARAGRAPH = 100


def vector_of(text, model):
    return numpy.frombuffer(hashlib.shake_128(f"{model} {text}".encode()).digest(3072), "u2") / 7


def app_with(model, *more):
    """The tutorial's, with real vectors. `more` has further lines to replace."""
    source = (ROOT / "examples/tutorial/pipeline.py").read_text()
    for old, new in (
        ("import weir", "import numpy, weir\nfrom tests.sdk.document_test import vector_of"),
        ('revision="1"', f'revision="{model}"'),
        ("list[list[int]]", "list[numpy.ndarray]"),
        ("time.sleep(0.2)", f"return [numpy.float32(vector_of(x, {model})) for x in texts]"),
        ("    return [each.strip()", '    print("splitting")\n    return [each.strip()'),
        ('".json"', '".npy"'),
        ('stored.write_text(json.dumps(vectors) + "\\n")', "numpy.save(stored, vectors)"),
        *more,
    ):
        assert old in source, old
        source = source.replace(old, new)
    return source


def paragraphs_of(size):
    """The docs' words in a random order, which compress less than prose does."""
    words = re.findall(r"\b[A-Za-z]+\b[.,]?", "".join(map(Path.read_text, ROOT.glob("docs/*.md"))))
    choose, paragraphs = random.Random(1).choices, []
    while size > 0:
        paragraphs.append(" ".join(choose(words, k=WORDS_IN_PARAGRAPH)))
        size -= len(paragraphs[-1]) + 2
    return paragraphs


class Document(unittest.TestCase):
    def setUp(self):
        self.home = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.variables = os.environ | {"PYTHONPATH": f"{ROOT}/sdk/python:{ROOT}"}
        flags = "--data data --listen 127.0.0.1:0 --http 127.0.0.1:0".split()
        self.coordinator = self.start(WEIR, "coordinator", *flags)
        self.variables["WEIR_ADDRESS"] = self.coordinator.expect(r"is ready address=(\S+)")
        self.workers = []
        self.paragraphs = paragraphs_of(SIZE)
        self.file, self.index = self.home / "docs/book.txt", self.home / "index/book.txt.npy"
        self.file.parent.mkdir()

    def start(self, *command):
        process = Process(*command, cwd=self.home, env=self.variables)
        self.addCleanup(process.kill)
        return process

    def weir(self, line):
        return run(WEIR, *line.split(), cwd=self.home, env=self.variables, timeout=900)

    def deploy(self, source):
        for worker in self.workers:
            worker.child.terminate()
            worker.child.wait()
        (self.home / "pipeline.py").write_text(source)
        self.workers.append(self.start("/usr/bin/python3", "-Bm", "weir", "pipeline:app"))
        self.workers[-1].expect("connected to the coordinator")

    def edit(self, position):
        self.paragraphs[position] += " And so on."
        self.file.write_text("\n\n".join(self.paragraphs))

    def watch(self, flags=""):
        self.weir(f"watch docs --type index --once --settle 0s {flags}")

    def check(self, model, embedded):
        vectors = numpy.load(self.index, mmap_mode="r")
        self.assertEqual(vectors.shape, (len(self.paragraphs), 1536))
        for text, vector in zip(self.paragraphs, vectors, strict=True):
            self.assertTrue(numpy.array_equal(vector, numpy.float32(vector_of(text, model))))
        self.assertEqual(int(self.weir("count --type embed")), embedded)

    def written(self):
        """All that the coordinator has written, once its compactions have ended."""

        def so_far():
            # On tmpfs only the first counts.
            text = Path(f"/proc/{self.coordinator.child.pid}/io").read_text()
            return max(map(int, re.findall(r"^(?:wchar|write_bytes): (\d+)", text, re.M)))

        while True:
            before = so_far()
            time.sleep(SIZE / 4e6)
            if so_far() - before < 100_000:
                return so_far()

    def test_an_edit_a_deploy_a_model_change_and_a_delete(self):
        count = len(self.paragraphs)
        self.deploy(app_with(model=1))
        self.edit(0)
        at_start = self.written()
        self.watch()
        self.check(model=1, embedded=count)
        first = self.written() - at_start

        self.edit(count // 2)
        self.watch()
        self.check(model=1, embedded=count + 1)
        edit = self.written() - at_start - first
        print(f"the first run wrote {first / 1e6:.1f} MB, and the edit {edit / 1e6:.1f} MB")
        self.assertLess(edit, first / 20)

        self.weir("pause --pool gpu")
        self.edit(-1)
        self.start(WEIR, *"watch docs --type index --once --settle 0s".split())
        eventually("it waits", lambda: int(self.weir("count --type embed --state queued")))
        new_step = (
            "    vectors = ",
            '    await job.step("new", print, "a new step")\n    vectors = ',
        )
        self.deploy(app_with(1, new_step))
        self.weir("resume --pool gpu")
        self.watch()
        self.check(model=1, embedded=count + 2)
        self.workers[-1].expect("a new step")
        self.assertEqual([each.output.count("splitting") for each in self.workers], [3, 0])

        self.deploy(app_with(2, new_step))
        self.watch("--force --use-cache")
        self.check(model=2, embedded=2 * count + 2)

        self.file.unlink()
        self.watch("--allow-empty")
        self.assertFalse(self.index.exists())
        self.weir("delete --all --purge --yes")
        self.assertEqual(int(self.weir("count")), 0)
        files = [each for each in self.home.glob("data/**/*") if each.is_file()]
        self.assertEqual([each for each in files if "blobs" in each.parts], [])
        text = self.paragraphs[1][:40].encode()
        self.assertEqual([each for each in files if text in each.read_bytes()], [])


if __name__ == "__main__":
    main()
