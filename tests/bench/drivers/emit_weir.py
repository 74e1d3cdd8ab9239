import sys

import driver
import weir

app = weir.App(driver.load["address"])
app.resource(driver.say_ready)


@app.task
def bench(job: weir.Job) -> None:
    driver.emit_all(job.emit)


if __name__ == "__main__":
    if sys.argv[1] == "work":
        driver.become("weir", "emit_weir")
    driver.read_all(bench.submit().stream())
