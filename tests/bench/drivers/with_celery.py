import sys

import celery
import driver
import redis
from driver import Payload, load

url = f"redis://{load['address']}"
app = celery.Celery(broker=url, backend=url if load["awaits"] else None)
app.conf.update(task_acks_late=True, worker_prefetch_multiplier=load["limit"])
bench = app.task(name="bench")(driver.run)
celery.signals.worker_ready.connect(lambda **_: driver.say_ready(), weak=False)
server = redis.Redis.from_url(url)


def submit(payloads: list[Payload]) -> None:
    with app.producer_or_acquire() as producer:
        results = [bench.apply_async((each,), producer=producer) for each in payloads]
    if load["awaits"]:
        results[0].get()


def drained() -> bool:
    return not any(server.pipeline().llen("celery").hlen("unacked").execute())


if __name__ == "__main__":
    if sys.argv[1] == "work":
        quiet = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
        driver.become("celery", "-q", "-A", "with_celery", "worker", "--pool", "solo", *quiet)
    driver.produce(submit, drained)
