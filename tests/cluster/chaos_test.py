"""Faults in a seeded order, under load: each of a host's, and four of the slower ones.

CHAOS_FOR, such as 10m, runs every fault and keeps them coming. CHAOS_FAULTS, such as
low_disk,one_name, leaves out the others.
"""

import os
import time
import unittest

from tests.cluster.faults import LEASE, OF_ANY_HOST, SLOWER, Faults
from tests.harness.processes import main


class Chaos(unittest.TestCase):
    def test_the_promises_hold(self):
        seed, length = os.environ.get("CHAOS_SEED", "1"), os.environ.get("CHAOS_FOR", "0s")
        until = time.monotonic() + float(length[:-1]) * {"s": 1, "m": 60, "h": 3600}[length[-1]]
        with Faults(seed) as faults:
            cluster, dice = faults.cluster, faults.dice
            chosen = OF_ANY_HOST + dice.sample(SLOWER, 4 if length == "0s" else len(SLOWER))
            if names := os.environ.get("CHAOS_FAULTS"):
                chosen = [getattr(Faults, name) for name in names.split(",")]
            unseen = dice.sample(chosen, len(chosen))
            while unseen or time.monotonic() < until:
                host = cluster.whole()
                if unseen:
                    fault = unseen.pop()
                else:
                    fault = dice.choice(chosen)
                    faults.outage = LEASE * dice.choice([1, 1, 2, 15])
                    host = dice.choice([host, *cluster.hosts]) if fault in OF_ANY_HOST else host
                print(
                    f"{time.strftime('%X')} seed {seed}: {host.name} {fault.__name__}", flush=True
                )
                faults.load.flows()
                fault(faults, host)
            faults.load.finish()


if __name__ == "__main__":
    main()
