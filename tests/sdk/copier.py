"""An app, and a client that sends a file through it and prints by how many MB each has grown."""

import re
import shutil
import sys
from pathlib import Path
from typing import BinaryIO

import weir

app = weir.App()


@app.task
def as_bytes(data: bytes) -> bytes:
    return data


@app.task
def as_file(file: BinaryIO) -> BinaryIO:
    return file


@app.task(on_duplicate="allow")
def peak() -> int:
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) // 1000


if __name__ == "__main__":
    how, source, target = sys.argv[1:]
    before = [peak.submit().result(), peak()]
    if how == "bytes":
        handle = as_bytes.submit(Path(source).read_bytes())
        Path(target).write_bytes(handle.result())
    else:
        with open(source, "rb") as given, open(target, "wb") as copy:
            shutil.copyfileobj(as_file.submit(given).result(), copy)
    print(peak.submit().result() - before[0], peak() - before[1])
