"""What the journal asks of etcd and of the bucket, and what is said when they fail it."""

import json
import re
import signal
import time
import unittest
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import weir

from tests.cluster.bucket import BLOBS, Bucket
from tests.cluster.hosts import CONFIG, ETCD_IS_READY, HERE, WEIR, Cluster, sh
from tests.harness.processes import eventually, main


class EtcdProxy(grpc.GenericRpcHandler):
    """Stands between the replicas and one member of etcd."""

    def __init__(self, cluster):
        self.refuses = False  # As etcd 3.5.30 does to any user but root.
        self.widest_range = 0
        self.compactions = []  # When each began, and whether it waits to finish.
        self.channel = grpc.insecure_channel(f"{cluster.hosts[0].ip}:2379")
        server = grpc.server(ThreadPoolExecutor(16), [self])
        cluster.etcd = f"http://{HERE}:{server.add_insecure_port(f'{HERE}:0')}"
        server.start()
        cluster.callback(self.channel.close)
        cluster.callback(server.stop, 0)

    def service(self, details):
        def relay(request, context):
            if self.refuses and details.method.endswith(("Compact", "Status")):
                context.abort(grpc.StatusCode.PERMISSION_DENIED, "etcdserver: permission denied")
            if details.method.endswith("Compact"):
                self.compactions.append((time.monotonic(), request.endswith(b"\x10\x01")))
                time.sleep(0.25)
            if indexes := [int(index) for index in re.findall(rb"weir/log/(\d{20})", request)]:
                self.widest_range = max(self.widest_range, max(indexes) - min(indexes))
            try:
                return self.channel.unary_unary(details.method)(request, 10, wait_for_ready=True)
            except grpc.RpcError as error:
                context.abort(error.code(), error.details())

        return grpc.unary_unary_rpc_method_handler(relay)


def large(word):
    return word * (200_000 // len(word))


def submit(cluster, payload):
    with weir.Client(cluster.address) as client:
        return client.submit(weir.call("kept", payload)).id


def is_stored(cluster, job, payload, *flags):
    return payload in cluster.weir("get", job, "--json", *flags)


def etcd_has(cluster, text):
    return cluster.etcdctl(f"get --prefix weir/log/ | grep -ac {text} || true").strip() != "0"


def status_text(cluster):
    return cluster.attempt("cluster", "status").stdout


def problems(cluster):
    return {problem["kind"] for problem in cluster.status().get("problems", [])}


def replica(cluster, host):
    replicas = cluster.status().get("replicas", [])
    return next((each for each in replicas if each["address"] == host.address), {})


def metrics(host):
    with urllib.request.urlopen(f"http://{host.ip}:7431/metrics") as page:
        return page.read().decode()


class Journal(unittest.TestCase):
    def test_large_values_go_through_the_bucket_and_leave_nothing_there(self):
        with Cluster(CONFIG + BLOBS) as cluster:
            bucket = Bucket(cluster)
            leader = cluster.form()
            late, _ = cluster.others(leader)
            late.weir.kill()  # So that the journal is kept.
            jobs = {word: submit(cluster, large(word)) for word in ["alpha", "bravo", "delta"]}
            submit(cluster, "small")
            self.assertTrue(all(map(bucket.has, jobs)))
            self.assertFalse(etcd_has(cluster, "alpha" * 100))  # More than its preview.
            self.assertTrue(etcd_has(cluster, "small"))

            folder = f"weir/journal/{cluster.status()['id']}"
            bucket.objects[f"{folder}/{1:020}-of-a-deposed-leader"] = b"x"
            bucket.objects[foreign := f"weir/journal/another/{1:020}-x"] = b"x"
            bucket.damages_reads = True
            late.start_weir()
            eventually("it says why", lambda: "digest" in replica(cluster, late).get("problem", ""))
            self.assertIn("from the bucket", cluster.weir("cluster", "status"))
            bucket.damages_reads = False
            eventually("it is swept", lambda: list(bucket.objects) == [foreign])

            cluster.whole()
            late.stop_weir()
            jobs["echo"] = submit(cluster, large("echo"))
            for host in cluster.others(late):
                host.weir.kill()
            left = cluster.weir("cluster", "leave", "--data", late.data, "--etcd", cluster.etcd)
            self.assertIn("with every commit", left)
            self.assertEqual(list(bucket.objects), [foreign])
            self.assertFalse(etcd_has(cluster, "weir/log"))
            flags = f"--data {late.data} --listen {late.address} --insecure"
            late.start(WEIR, "coordinator", *flags.split()).expect("is ready")
            for word, job in jobs.items():
                self.assertTrue(is_stored(cluster, job, large(word), "--address", late.address))

    def test_a_bucket_that_hangs_is_done_without(self):
        with Cluster(CONFIG + BLOBS) as cluster:
            bucket = Bucket(cluster)
            leader = cluster.form()
            bucket.writable.clear()
            job = submit(cluster, large("alpha"))
            leader.weir.expect("large values go through etcd")
            self.assertIn('weir_cluster_problem{kind="bucket"} 1', metrics(leader))
            bucket.writable.set()
            leader.weir.expect("a problem has passed kind=bucket")
            eventually("the late write is swept", lambda: not bucket.objects)

            cluster.others(leader)[0].weir.kill()
            second = submit(cluster, large("bravo"))
            self.assertTrue(bucket.has("bravo"))
            leader.weir.kill()
            self.assertTrue(is_stored(cluster, job, large("alpha")))
            self.assertTrue(is_stored(cluster, second, large("bravo")))

    def test_etcd_is_trimmed_in_steps_and_compacted_in_turn_and_its_refusals_are_told(self):
        with Cluster() as cluster:
            leader = cluster.form()
            for host in cluster.others(leader):
                host.weir.kill()
            with weir.Client(leader.address) as client:
                for number in range(1_100):
                    client.submit(weir.call("kept", number))
            leader.stop_weir()
            direct = cluster.etcd
            proxy = EtcdProxy(cluster)
            leader.start_weir()
            leader.weir.expect("leading term")
            eventually("both are down", lambda: status_text(cluster).count("down for") == 2)
            self.assertGreater(int(cluster.status()["journal_bytes"]), 1 << 20)
            cluster.etcd = direct
            for host in cluster.others(leader):
                cluster.forget(host)
            eventually("it is trimmed", lambda: int(cluster.status()["journal_bytes"]) < 100_000)
            self.assertEqual(proxy.widest_range, 1_001)
            eventually("it has compacted twice", lambda: len(proxy.compactions) > 1)
            (first, waits), (second, _) = proxy.compactions[-2:]
            self.assertTrue(waits)
            self.assertGreater(second - first, 1.25)

            proxy.refuses = True
            eventually("it is told", lambda: problems(cluster) == {"COMPACTION", "ETCD_STATUS"})
            leader.weir.expect("grant that user the role root", times=2)
            self.assertIn("--auto-compaction-retention", cluster.weir("cluster", "status"))
            self.assertIn('weir_cluster_problem{kind="compaction"} 1', metrics(leader))

            def compact_for_it():
                now = json.loads(cluster.etcdctl("get none -w json"))["header"]["revision"]
                cluster.etcdctl(f"compact {now} || true")
                return problems(cluster) == {"ETCD_STATUS"}

            eventually("that will do", compact_for_it)

    def test_the_journal_is_not_kept_for_a_replica_that_is_seeding(self):
        with Cluster() as cluster:
            leader, joiner, _ = cluster.hosts
            cluster.weir("cluster", "init", "--data", leader.data, "--etcd", cluster.etcd)
            leader.start_weir()
            leader.weir.expect("leading term")
            blocked = Path(f"{joiner.data}.blocked")
            library = str(Path(WEIR).parent / "tests/harness/libweir_slow_disk.so")
            joiner.variables = {"LD_PRELOAD": library, "SYNC_BLOCKED_BY": str(blocked)}
            leader.weir.child.send_signal(signal.SIGSTOP)
            joiner.start_weir()
            joiner.weir.expect("seeding the store")
            blocked.touch()
            leader.weir.child.send_signal(signal.SIGCONT)
            leader.weir.expect("backup sent")

            payloads = [large(f"{number:05}") * 4 for number in range(25)]
            jobs = [submit(cluster, payload) for payload in payloads]
            eventually("they are trimmed", lambda: not etcd_has(cluster, "00024" * 3))
            self.assertEqual(replica(cluster, joiner)["role"], "SEEDING")
            blocked.unlink()
            eventually("it stands by", lambda: replica(cluster, joiner)["role"] == "STANDBY")
            self.assertEqual(leader.weir.output.count("backup sent"), 1)
            leader.weir.kill()
            self.assertEqual(int(cluster.weir("count")), len(jobs))
            self.assertTrue(is_stored(cluster, jobs[-1], payloads[-1]))

    def test_a_replica_with_no_room_for_the_store_says_so_and_tries_ever_more_slowly(self):
        with Cluster() as cluster:
            leader, joiner, _ = cluster.hosts
            cluster.weir("cluster", "init", "--data", leader.data, "--etcd", cluster.etcd)
            leader.start_weir()
            for number in range(20):
                submit(cluster, large(f"{number:05}") * 4)
            sh(f"mkdir {joiner.data}; mount -t tmpfs -o size=8m tmpfs {joiner.data}")
            cluster.callback(sh, f"umount --lazy {joiner.data}")
            began = time.monotonic()
            joiner.start_weir()
            eventually("it says why", lambda: "No space left" in status_text(cluster))
            joiner.weir.expect("cannot seed the store", times=4)
            sh(f"mount -o remount,size=8g {joiner.data}")
            joiner.weir.expect("the store is seeded")
            self.assertGreater(time.monotonic() - began, 3)

    def test_a_replica_that_dies_before_any_has_led_is_shown_as_down(self):
        with Cluster() as cluster:
            leader, joiner, _ = cluster.hosts
            cluster.weir("cluster", "init", "--data", leader.data, "--etcd", cluster.etcd)
            joiner.start_weir()
            joiner.weir.expect("the cluster has no leader")
            joiner.weir.kill()
            leader.start_weir()
            down = eventually("it is down", lambda: replica(cluster, joiner).get("down_for"))
            self.assertLess(float(down.rstrip("s")), 600)

    def test_etcd_is_named_when_it_is_away_with_a_leader_and_without(self):
        with Cluster() as cluster:
            leader = cluster.form()
            job = submit(cluster, "x")
            for host in cluster.hosts:
                host.etcd.kill()
            self.assertIn("etcd", cluster.weir("explain", job))  # Before the leader has noticed.
            leader.weir.expect("the cluster has a problem kind=etcd ")
            self.assertIn("etcd at http", cluster.weir("cluster", "status"))
            self.assertIn("etcd", cluster.weir("explain", job))

            leader.weir.kill()
            commands = [["cluster", "status"], ["explain", str(job)]]
            for command in [cluster.start(WEIR, *words) for words in commands]:
                command.expect("etcd does not answer; still trying")
            ask = "echo count | {} tests/sdk/caller.{} 0"
            sdks = ask.format("/usr/bin/python3", "py"), ask.format("node", "mjs")
            for sdk in [cluster.start("sh", "-c", each) for each in sdks]:
                sdk.expect("in a cluster, `weir cluster status` says why")
            command.expect("the cluster is up but can't serve; .* etcd does not answer")

    def test_a_change_of_etcds_users_does_not_lock_out_one_with_a_signed_token(self):
        with Cluster() as cluster:
            url, key = f"http://{HERE}:2379", cluster.home / "key"
            key.write_text("a key for signing tokens")
            cluster.start(
                *f"""etcd --data-dir {cluster.home}/users --listen-client-urls {url} --bcrypt-cost 4
                --advertise-client-urls {url} --auth-token jwt,sign-method=HS256,priv-key={key}
                """.split()
            ).expect(ETCD_IS_READY)
            cluster.etcd = url
            for words in [
                "user add root:secret",
                "user grant-role root root",
                "user add weir:secret",
                "role add weir",
                "role grant-permission weir --prefix readwrite weir/",
                "user grant-role weir weir",
                "auth enable",
            ]:
                cluster.etcdctl(words)
            cluster.variables["WEIR_ETCD_USER"] = "weir:secret"
            cluster.weir("cluster", "init", "--data", cluster.hosts[0].data, "--etcd", url)
            cluster.hosts[0].start_weir()
            submit(cluster, "first")
            cluster.etcdctl("--user root:secret user add another:secret")
            self.assertTrue(is_stored(cluster, submit(cluster, "later"), "later"))


if __name__ == "__main__":
    main()
