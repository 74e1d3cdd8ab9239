import sys

import driver
import weir
from driver import Payload, load

app = weir.App(load["address"])
app.resource(driver.say_ready)
last: list[weir.Handle[None]] = []


@app.task
def bench(payload: Payload) -> None:
    driver.run(payload)


def submit(payloads: list[Payload]) -> None:
    last[:] = app.client.submit_many(bench.call(each, key=str(each["n"])) for each in payloads)
    if load["awaits"]:
        last[0].result()


def drained() -> bool:
    last[-1].result()  # That keeps polls out of the measurement.
    return app.client.count(unfinished=True) == 0


if __name__ == "__main__":
    if sys.argv[1] == "work":
        driver.become("weir", "with_weir", "--slots", str(load["limit"]))
    driver.produce(submit, drained)
