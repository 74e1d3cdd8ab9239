"""A page streams a mock LLM's answer, a person approves it, and each tenant has a token budget."""

import asyncio
import json
import sys
from collections.abc import AsyncIterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import weir

MAX_TOKENS = 60

app = weir.App()
app.pool("tokens", rate="100/1h", burst=100, per_tenant=True)


async def llm(question: str) -> AsyncIterator[str]:
    for word in f"You asked: {question} {'Let me think about that. ' * 8}Yes.".split()[:MAX_TOKENS]:
        await asyncio.sleep(0.03)
        yield f"{word} "


@app.task(pools=[f"tokens={MAX_TOKENS}"])
async def answer(question: str, job: weir.Job) -> None:
    tokens = []
    async for token in llm(question):
        job.emit(token)
        tokens.append(token)
    job.used(tokens=len(tokens))  # The rest goes back to the tenant's budget.
    # A task of its own, because a job claims its pools again after each wait.
    review = await publish.asubmit("".join(tokens), tenant=job.tenant)
    job.emit({"next": await review.stream_url(valid_for="3d")})


@app.task
async def publish(text: str, job: weir.Job) -> str | None:
    job.emit({"approve": job.callback_url("approved")})
    approved = await job.wait_for_signal("approved", returns=bool, timeout="3d")
    job.emit({"status": "Published." if approved else "Discarded."})
    return text if approved else None


class Site(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.reply("text/html", Path(__file__).with_name("index.html").read_text())

    def do_POST(self) -> None:
        form = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        # A real site takes the tenant from whoever has logged in.
        handle = answer.submit(form["question"], tenant=form["tenant"])
        self.reply("text/plain", handle.stream_url())

    def reply(self, kind: str, body: str) -> None:
        self.send_response(200)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.end_headers()
        self.wfile.write(body.encode())


if __name__ == "__main__":
    site = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Site)
    print(f"open http://127.0.0.1:{site.server_port}", file=sys.stderr)
    site.serve_forever()
