"""The command `weir-worker`."""

import argparse
import logging
import os
import signal
import sys
import threading
import time
from urllib.parse import urlsplit

from ._engine import TICK
from ._options import seconds
from ._sized import MAX_SIZE
from ._worker import init, probes
from ._worker.supervisor import keep_one_running
from ._worker.worker import LOG_FORMAT, Worker

log = logging.getLogger("weir")


def duration(text: str) -> float:
    return seconds(text)


def address(text: str) -> tuple[str, int]:
    url = urlsplit(f"//{text}")
    if url.port is None:
        raise ValueError(text)
    return url.hostname or "", url.port


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "weir-worker",
        description="Runs an app's tasks. It finds the coordinator as the app does: by WEIR_ADDRESS and WEIR_API_KEY.",
    )
    add = parser.add_argument
    add("app", metavar="MODULE[:NAME]", help="where the weir.App is, such as tasks:app")
    slots = os.environ.get("SOURCE_POOL_WORKERS") or "4"
    add(
        "--slots",
        type=int,
        default=slots,
        metavar="N",
        help="jobs at once in each process (%(default)s)",
    )
    add(
        "--processes",
        type=int,
        default=1,
        metavar="N",
        help="each loads the resources for itself (%(default)s)",
    )
    add(
        "--capacity",
        type=int,
        metavar="N",
        help="the most that the sizes of each process's resources may come to (one job's at a time)",
    )
    add(
        "--drain",
        type=duration,
        default="25s",
        help="how long jobs may go on after SIGTERM (%(default)s)",
    )
    add(
        "--grace",
        type=duration,
        default="5s",
        help="how long a job has to stop, before its process is killed (%(default)s)",
    )
    add(
        "--root",
        action="append",
        default=[],
        metavar="[WATCHED=]DIR",
        help="where a watched folder is on this host",
    )
    add("--http", type=address, metavar="HOST:PORT", help="serve /healthz, /readyz and /metrics")
    add("--name", default="", help="what stats and errors call it (HOST:PID)")
    add("--no-hide-key", action="store_true", help="let programs that tasks start see WEIR_API_KEY")
    add(
        "--log-level", type=str.upper, default="INFO", choices=["DEBUG", "INFO", "WARNING", "ERROR"]
    )
    flags = parser.parse_args()
    for name, most in ("slots", 10_000), ("processes", 256), ("capacity", MAX_SIZE):
        if (value := getattr(flags, name)) is not None and not 1 <= value <= most:
            parser.error(f"--{name}: must be from 1 to {most}")
    flags.roots = {
        watched.rstrip("/"): folder
        for watched, _, folder in (each.rpartition("=") for each in flags.root)
    }
    for folder in flags.roots.values():
        if not os.path.isdir(folder):
            parser.error(f"--root: {folder!r} is not a folder")
    return flags


def main() -> None:
    flags = _parse()
    init.fork_if_first()
    logging.basicConfig(level=flags.log_level, format=LOG_FORMAT)
    worker = Worker(
        flags.app,
        flags.name,
        flags.slots,
        flags.capacity or 0,
        flags.roots,
        flags.grace,
        flags.log_level,
        not flags.no_hide_key,
    )
    if flags.http:
        try:
            log.info("serving probes on port %d", probes.serve(worker, *flags.http))
        except OSError as error:
            sys.exit(f"weir-worker: --http: {error}")

    def on_signal(*_: object) -> None:
        worker.kill_now = worker.drain_until is not None
        worker.drain_until = time.monotonic() + flags.drain

    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, on_signal)
    threads = [
        threading.Thread(target=keep_one_running, args=(worker,)) for _ in range(flags.processes)
    ]
    for thread in threads:
        thread.start()
    while worker.drain_until is None and all(thread.is_alive() for thread in threads):
        time.sleep(TICK)
    if worker.drain_until is None:
        worker.fail("the supervisor has failed")
    elif not worker.failed:
        log.info("draining; a second signal ends it at once")
    while any(thread.is_alive() for thread in threads):
        time.sleep(TICK)
    sys.exit(1 if worker.failed else 0)


if __name__ == "__main__":
    main()
