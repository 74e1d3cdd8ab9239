import signal
import sys
from collections.abc import Iterator

import driver
import redis

server = redis.Redis.from_url(f"redis://{driver.load['address']}", decode_responses=True)


def chunks() -> Iterator[str]:
    last = "0"
    while True:
        [(_, entries)] = server.xread({"output": last}, block=0)
        last = entries[-1][0]
        yield from (fields["text"] for _, fields in entries)


if sys.argv[1] == "work":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    driver.say_ready()
    while server.blpop("go"):
        driver.emit_all(lambda text: server.xadd("output", {"text": text}))
else:
    server.rpush("go", "")
    driver.read_all(chunks())
