"""Faults in a seeded order, under load. CHAOS_FOR, such as 10m, keeps them coming."""

import os
import random
import time
import unittest

from tests.cluster.hosts import Cluster
from tests.cluster.load import Load
from tests.harness.processes import eventually, main

FAULTS = ["killed", "frozen", "cut_off", "deaf", "wiped", "no quorum"]


class Chaos(unittest.TestCase):
    def test_the_promises_hold(self):
        seed, length = os.environ.get("CHAOS_SEED", "1"), os.environ.get("CHAOS_FOR", "0s")
        until = time.monotonic() + float(length[:-1]) * {"s": 1, "m": 60, "h": 3600}[length[-1]]
        dice = random.Random(seed)
        with Cluster() as cluster:
            cluster.form()
            load = Load(cluster)
            faults = dice.sample(FAULTS, len(FAULTS))
            while faults or time.monotonic() < until:
                leader = cluster.whole()
                host = leader if faults else dice.choice([leader, *cluster.hosts])
                fault = faults.pop() if faults else dice.choice(FAULTS)
                print(f"seed {seed}: {host.name} {fault}", flush=True)
                load.flows()
                if fault == "no quorum":
                    other = dice.choice([each for each in cluster.hosts if each is not host])
                    with host.cut_off(), other.cut_off():
                        eventually("nobody leads", lambda: not cluster.leaders())
                else:
                    with getattr(host, fault)():
                        load.flows()
            load.finish()


if __name__ == "__main__":
    main()
