"""Jobs that use a mock resource, which sees how many really run at once."""

import contextlib
import random
import socket
import threading
import time

import weir

from tests.cluster.hosts import HERE, WEIR
from tests.harness.processes import eventually

LIMIT = 3


class Load:
    def __init__(self, cluster, address=None, worker=WEIR):
        self.cluster, self.address = cluster, address or cluster.address
        self.changed = threading.Condition()
        self.running = {}  # By key.
        self.tokens = {}  # The last of each key.
        self.starts = []
        self.most = self.interrupted = 0
        self.wrongs, self.refusals = [], []
        self.accepted = {}  # The key of each id.
        self.submitting = True
        self.listener = cluster.enter_context(socket.create_server((HERE, 0)))
        work = f"""exec 3<>/dev/tcp/{HERE}/{self.listener.getsockname()[1]}
                   echo "$WEIR_FENCE $(cat)" >&3; read -r _ <&3"""
        for _ in range(2):
            command = worker, "worker", "--type", "held", "--slots", "3", "--", "bash", "-c", work
            cluster.start(*command, WEIR_ADDRESS=self.address)
        threading.Thread(target=self.accept, daemon=True).start()
        self.submitter = threading.Thread(target=self.submit, daemon=True)
        self.submitter.start()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self.serve, args=self.listener.accept()[:1]).start()

    def serve(self, work):
        with work, work.makefile() as lines:
            if not (line := lines.readline()):
                return
            token, key = map(int, line.split())
            with self.changed:
                if key in self.running:
                    self.wrongs.append(f"key {key} ran twice at once")
                if token <= self.tokens.get(key, 0):
                    self.wrongs.append(f"token {token} came after {self.tokens[key]}")
                self.running[key] = self.tokens[key] = token
                self.most = max(self.most, len(self.running))
                self.starts.append(time.monotonic())
                self.changed.notify_all()
            work.settimeout(0.02 + token % 5 * 0.02)
            with contextlib.suppress(TimeoutError):
                work.recv(1)
                self.interrupted += 1
            with self.changed:
                self.running.pop(key, None)
            with contextlib.suppress(OSError):
                work.sendall(b"done\n")

    def submit(self):
        keys = random.Random(1)
        with weir.Client(self.cluster.address) as client:
            while self.submitting:
                key = str(keys.randrange(40))
                try:
                    job = client.submit(weir.call("held", int(key), key=key)).id
                    if self.accepted.setdefault(job, key) != key:
                        self.wrongs.append(f"id {job} was used twice")
                except weir.WeirError as error:
                    self.refusals.append(error)
                time.sleep(0.01)

    def flows(self):
        """Waits until jobs start that were granted after now."""
        with self.changed:
            enough = len(self.starts) + 4 * LIMIT
            assert self.changed.wait_for(lambda: len(self.starts) >= enough, 90), "no job starts"

    def finish(self):
        self.flows()
        self.submitting = False
        self.submitter.join()
        with weir.Client(self.cluster.address) as client:
            eventually("all jobs end", lambda: not client.count(type="held", unfinished=True))
            done = {job.id for job in client.jobs(type="held", state="succeeded")}
        assert not self.wrongs, self.wrongs
        assert self.most == LIMIT, f"{self.most} ran at once"
        lost = self.accepted.keys() - done
        assert self.accepted and not lost, f"lost: {lost}"
