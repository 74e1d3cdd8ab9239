import sys

import driver
import redis
import rq
from driver import Payload, load

server = redis.Redis.from_url(f"redis://{load['address']}")
queue = rq.Queue(connection=server)


def submit(payloads: list[Payload]) -> None:
    queue.enqueue_many(
        [queue.prepare_data(driver.run, (each,), job_id=f"k{each['n']}") for each in payloads]
    )


def drained() -> bool:
    return not queue.count and not server.zcard(queue.started_job_registry.key)


if sys.argv[1] == "work":
    driver.say_ready()
    rq.SimpleWorker([queue], connection=server).work(logging_level="ERROR")
else:
    driver.produce(submit, drained)
