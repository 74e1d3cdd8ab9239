"""The little of S3 that the journal uses, in memory, with faults."""

import http.server
import threading
from urllib.parse import parse_qs, unquote, urlsplit
from xml.sax.saxutils import escape

from tests.cluster.hosts import HERE

BLOBS = "blobs: s3://bucket/weir\n"


class Bucket(http.server.ThreadingHTTPServer):
    """It serves a cluster whose config has BLOBS. Make it before the replicas start."""

    def __init__(self, cluster):
        super().__init__((HERE, 0), Handler)
        self.objects = {}
        self.writable = threading.Event()  # Without it a write hangs, and lands late.
        self.writable.set()
        self.damages_reads = False
        cluster.variables |= {
            "AWS_ENDPOINT_URL": f"http://{HERE}:{self.server_port}",
            "AWS_ACCESS_KEY_ID": "id",
            "AWS_SECRET_ACCESS_KEY": "secret",
        }
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        for step in self.server_close, self.shutdown, self.writable.set:
            cluster.callback(step)

    def has(self, text):
        return any(text.encode() in body for body in list(self.objects.values()))

    def handle_error(self, request, client_address):
        """Replicas hang up when they are killed or lose patience."""


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    @property
    def key(self):
        return unquote(urlsplit(self.path).path).removeprefix("/bucket/")

    def answer(self, body=b"", code=200):
        self.send_response(code)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_PUT(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.writable.wait()
        self.server.objects[self.key] = body
        self.answer()

    def do_DELETE(self):
        self.server.objects.pop(self.key, None)
        self.answer()

    def do_GET(self):
        if not self.key:
            prefix = parse_qs(urlsplit(self.path).query)["prefix"][0]
            keys = [key for key in sorted(self.server.objects) if key.startswith(prefix)]
            # A page may have fewer than were asked for.
            page = "".join(f"<Contents><Key>{escape(key)}</Key></Contents>" for key in keys[:2])
            page += f"<IsTruncated>{str(len(keys) > 2).lower()}</IsTruncated>"
            self.answer(f"<ListBucketResult>{page}</ListBucketResult>".encode())
        elif (body := self.server.objects.get(self.key)) is None:
            self.answer(b"<Error><Code>NoSuchKey</Code></Error>", 404)
        else:
            self.answer(body[::-1] if self.server.damages_reads else body)

    def log_message(self, *_):
        pass
