"""Finds the sentences of a folder's Markdown files that are nearest in meaning to a question."""

import argparse
import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import weir

MODEL = "en_core_web_md"

app = weir.App()
app.pool("words", rate="1000000/1m", burst=100_000)


@app.resource(size=400)  # In MB.
def model() -> Any:
    # Imported here, so that only workers wait for it.
    import spacy  # type: ignore[import-not-found, unused-ignore]

    return spacy.load(MODEL, exclude=["parser", "ner"])


@app.task(
    resources=[model],
    pools=lambda text: [f"words={len(text.split()) or 1}"],
    batch={"max": 64, "max_weight": {"words": 1000}},
    cache_for="7d",
    revision=MODEL,
)
def embed(texts: list[str]) -> list[list[float]]:
    lengths = [len(text.split()) for text in texts]
    logging.info("a batch of %d, of %d to %d words", len(texts), min(lengths), max(lengths))
    vectors = []
    for tokens in model().pipe(texts):
        words = [each.lemma_.lower() for each in tokens if each.is_alpha and not each.is_stop]
        total = sum((model().vocab[word].vector for word in words), np.zeros(300))
        vectors.append((total / (np.linalg.norm(total) or 1)).round(4).tolist())
    return vectors


def sentences(file: Path) -> Iterator[str]:
    prose = re.sub(r"(?ms)```.*?```|^[#|].*?$", "", file.read_text())  # No code or tables.
    prose = re.sub(r"\[([^]]*)\]\(.*?\)", r"\1", prose)  # Only the text of links.
    for each in re.split(r"(?<=[.?])\s|\n\n", prose):
        if len(each.split()) >= 6:
            yield " ".join(each.split()).removeprefix("- ")


def search(folder: Path, question: str) -> None:
    found = [(file, text) for file in sorted(folder.rglob("*.md")) for text in sentences(file)]
    jobs = embed.submit_many([question, *(text for _, text in found)])
    vectors = np.array(app.client.results(jobs))
    if not vectors[0].any():
        raise SystemExit("the model knows none of the question's words")
    for best in np.argsort(-vectors[1:] @ vectors[0])[:3]:
        print(*found[best], sep=": ")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("question")
    arguments = parser.parse_args()
    if not arguments.folder.is_dir():
        parser.error(f"{arguments.folder} is not a folder")
    if not arguments.question.strip():
        parser.error("the question is empty")
    search(arguments.folder, arguments.question)
