"""The steps of docs/cluster.md."""

import shutil
import unittest
from pathlib import Path

import weir

from tests.cluster.hosts import ETCD_IS_READY, HERE, WEIR, Cluster, sh
from tests.cluster.load import Load
from tests.harness.processes import ROOT, eventually, main


def start_alone(cluster, host):
    flags = f"--data {host.data} --config {cluster.config} --listen {host.address} --insecure"
    host.weir = host.start(WEIR, "coordinator", *flags.split())


def count(cluster, *flags):
    return int(cluster.weir("count", "--type", "kept", *flags))


class Operations(unittest.TestCase):
    def test_from_one_node_to_three_through_a_failover_and_back(self):
        with Cluster() as cluster:
            first, second, _ = cluster.hosts
            start_alone(cluster, first)
            first.weir.expect("is ready")
            cluster.weir("submit", "kept", "--raw", "old", "--address", first.address)
            first.stop_weir()
            first.start_weir()
            first.weir.expect("is a lone coordinator's")

            leader = cluster.form()
            standby = next(host for host in cluster.hosts if host is not leader)
            load = Load(cluster, standby.address)
            load.flows()
            with leader.killed():
                load.finish()
            self.assertEqual(load.interrupted, 0)

            cluster.whole()
            for host in cluster.hosts:
                host.stop_weir()
            start_alone(cluster, second)
            second.weir.expect("is in a cluster")
            self.assertIn(
                "--etcd: give it", cluster.attempt("cluster", "leave", "--data", second.data).stderr
            )
            left = cluster.weir("cluster", "leave", "--data", second.data, "--etcd", cluster.etcd)
            self.assertIn("with every commit", left)
            first.start_weir()
            first.weir.expect("etcd has no cluster")
            start_alone(cluster, second)
            self.assertEqual(count(cluster), 1)

    def test_a_rolling_restart_and_a_step_down_disturb_nothing(self):
        with Cluster() as cluster:
            cluster.form()
            load = Load(cluster)
            for host in cluster.hosts:
                load.flows()
                host.stop_weir()
                host.start_weir()
                cluster.whole()
            leader = cluster.whole()
            cluster.weir("cluster", "step-down")
            leader.weir.expect("no longer leading")
            self.assertIsNot(cluster.whole(), leader)
            load.finish()
            self.assertEqual((load.interrupted, load.refusals), (0, []))

    def test_the_sdks_go_on_without_the_first_of_their_addresses(self):
        with Cluster() as cluster:
            leader = cluster.form()
            cluster.start("/usr/bin/python3", "-m", "weir", "tests.cluster.echo")
            cli = ROOT / "sdk/typescript/dist/worker/cli.js"
            cluster.start("node", cli, ROOT / "tests/cluster/echo.mjs")

            def echo(number):
                for task in "python", "node":
                    said = cluster.weir("submit", task, number, "--wait")
                    self.assertEqual(said.strip(), number)

            echo("1")
            with leader.frozen():
                echo("2")

    def test_a_leader_that_is_stuck_on_its_disk_lets_go_of_its_clients(self):
        with Cluster() as cluster:
            library = str(Path(WEIR).parent / "tests/harness/libweir_slow_disk.so")
            for host in cluster.hosts:
                host.variables = {"LD_PRELOAD": library, "SYNC_BLOCKED_BY": f"{host.data}.blocked"}
            leader = cluster.form()
            Path(f"{leader.data}.blocked").touch()
            cluster.weir("submit", "kept", "--raw", "x")
            leader.weir.expect("is stuck")
            self.assertEqual(count(cluster), 1)

    def test_a_purge_reaches_every_standby_even_one_that_was_down(self):
        with Cluster() as cluster:
            leader = cluster.form()
            running, down = (host for host in cluster.hosts if host is not leader)
            secret = "q7Zk2xW9pLm4Rv"
            cluster.weir("submit", "kept", "--raw", secret, "--key", secret, "--tenant", "acme")
            eventually(
                "all have stored it", lambda: all(h.has_stored(secret) for h in cluster.hosts)
            )
            down.weir.kill()
            self.assertIn("standby", cluster.weir("delete", "--tenant", "acme", "--purge", "--yes"))
            down.start_weir()
            for host in leader, running, down:
                host.weir.expect("purged the store's files")
                self.assertFalse(host.has_stored(secret))

    def test_a_folder_with_large_values_in_it_cannot_found_a_cluster(self):
        with Cluster() as cluster:
            host = cluster.hosts[0]
            start_alone(cluster, host)
            host.weir.expect("is ready")
            with weir.Client(host.address) as client:
                client.submit(weir.call("kept", bytes(2 << 20)))
            host.stop_weir()
            tried = cluster.attempt("cluster", "init", "--data", host.data, "--etcd", cluster.etcd)
            self.assertIn("--blobs", tried.stderr)

    def test_a_host_is_replaced(self):
        with Cluster() as cluster:
            gone = cluster.form()
            cluster.weir("submit", "kept", "--raw", "x")
            gone.weir.kill()
            gone.etcd.kill()
            shutil.rmtree(gone.data)
            shutil.rmtree(gone.etcd_data)
            self.assertEqual(count(cluster), 1)
            cluster.forget(gone)
            eventually("it is forgotten", lambda: len(cluster.status().get("replicas", [])) == 2)

            members = cluster.etcdctl("member list").splitlines()
            member = next(line for line in members if gone.name in line).split(",")[0]
            add = f"member add {gone.name} --peer-urls http://{gone.ip}:2380"
            for change in f"member remove {member}", add:  # etcd refuses for its first seconds.
                eventually(change, lambda: "Member" in cluster.etcdctl(f"{change} || true"))  # noqa: B023
            gone.start_etcd("--initial-cluster-state=existing")
            gone.start_weir()
            gone.etcd.expect(ETCD_IS_READY)
            with cluster.whole().killed():
                self.assertEqual(count(cluster), 1)

    def test_a_lost_etcd_is_refused_and_recovered_from(self):
        with Cluster() as cluster:
            newest = cluster.form()
            cluster.weir("submit", "kept", "--raw", "x")
            for host in cluster.hosts:
                host.etcd.kill()
                shutil.rmtree(host.etcd_data)
            for host in cluster.hosts:
                host.start_etcd()
            for host in cluster.hosts:
                host.weir.expect("etcd has no cluster")
                host.stop_weir()
            self.assertIn("entry", cluster.weir("cluster", "status", "--data", newest.data))

            cluster.weir("cluster", "init", "--data", newest.data, "--etcd", cluster.etcd)
            for host in cluster.hosts:
                if host is not newest:
                    host.start_weir()
                    host.weir.expect("belongs to cluster")
                    host.weir.kill()
                    self.assertIn(
                        "after a restore",
                        cluster.weir("cluster", "leave", "--data", host.data, "--force"),
                    )
                    shutil.rmtree(host.data)
                host.start_weir()
            cluster.whole()
            self.assertEqual(count(cluster), 1)
            self.assertIn("restore", cluster.weir("stats").lower())

    def test_an_etcd_from_a_snapshot_is_refused(self):
        with Cluster() as cluster:
            cluster.form()
            cluster.restart_etcd("cp -a {0} {0}.old")
            cluster.weir("submit", "kept", "--raw", "x")
            leader = cluster.whole()
            leader.stop_weir()
            self.assertEqual(count(cluster), 1)
            cluster.restart_etcd("rm -r {0}; mv {0}.old {0}")
            leader.start_weir()
            for host in cluster.hosts:
                host.weir.expect("etcd has gone back in time")

    def test_an_init_that_did_not_reach_etcd_can_be_run_again(self):
        with Cluster() as cluster:
            data = cluster.hosts[0].data
            cluster.weir("cluster", "init", "--data", data, "--etcd", cluster.etcd)
            cluster.etcdctl("del --prefix ''")
            cluster.form()
            self.assertNotIn("restore", cluster.weir("stats").lower())

    def test_a_journal_that_no_standby_stores_fills_and_empties(self):
        with Cluster() as cluster:
            leader = cluster.form()
            standbys = [host for host in cluster.hosts if host is not leader]
            for host in standbys:
                host.stop_weir()
            accepted = 0
            with weir.Client(leader.address) as client:

                def submit():
                    return client.submit(weir.call("kept", "x" * 1_000_000, key=str(accepted)))

                with self.assertRaisesRegex(weir.WeirError, "journal is full"):
                    while accepted < 1_000:
                        submit()
                        accepted += 1
                self.assertGreater(accepted, 500)
                standbys[0].start_weir()
                eventually("it has room", lambda: cluster.status().get("journal_full") is False)
                submit()
            leader.weir.kill()
            standbys[0].weir.expect("leading term")
            self.assertEqual(count(cluster), accepted + 1)

    def test_a_full_quota_stops_it_and_loses_nothing(self):
        with Cluster(etcd_flags=[f"--quota-backend-bytes={8 << 20}"]) as cluster:
            cluster.form()
            load = Load(cluster)
            load.flows()
            fill = "head -c 1000000 /dev/zero | ETCDCTL_API=3 etcdctl --endpoints " + cluster.etcd
            sh(f"for n in $(seq 99); do {fill} put filler/$n || break; done")
            eventually("it says why", lambda: "space exceeded" in str(cluster.status()))
            for host in cluster.hosts:
                host.etcd.kill()
            cluster.etcd_flags = []
            for host in cluster.hosts:
                host.start_etcd()

            def is_disarmed():
                cluster.etcdctl("alarm disarm || :")
                return "OK" in cluster.etcdctl("put filler/0 x || :")

            eventually("etcd is back", is_disarmed)
            load.finish()

    def test_with_tls_and_keys_everywhere(self):
        with Cluster() as cluster:
            cert, key, url = cluster.home / "cert", cluster.home / "key", f"https://{HERE}:2379"
            names = ",".join(f"IP:{ip}" for ip in [HERE, *(host.ip for host in cluster.hosts)])
            sh(f"""openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=weir -out {cert} \
                   -keyout {key} -addext subjectAltName={names}""")
            cluster.start(
                *f"""etcd --data-dir {cluster.home}/safe --listen-client-urls {url}
                --advertise-client-urls {url} --cert-file {cert} --key-file {key}
                --client-cert-auth --trusted-ca-file {cert}""".split()
            ).expect(ETCD_IS_READY)
            cluster.etcd = url
            for words in "user add root:secret", "user grant-role root root", "auth enable":
                cluster.etcdctl(f"--cacert {cert} --cert {cert} --key {key} {words}")
            secret = "k" * 20
            cluster.variables |= {"WEIR_ETCD_USER": "root:secret", "WEIR_TLS_CA": str(cert)}
            cluster.variables |= {"WEIR_API_KEYS": f"admin:{secret}", "WEIR_API_KEY": secret}
            flags = f"--etcd-ca {cert} --etcd-cert {cert} --etcd-key {key}".split()
            cluster.weir("cluster", "init", "--data", cluster.hosts[0].data, "--etcd", url, *flags)
            for host in cluster.hosts:
                host.start_weir(*flags, "--tls-cert", cert, "--tls-key", key)
            cluster.weir("submit", "kept", "--raw", "x")
            cluster.whole().weir.kill()
            self.assertEqual(count(cluster), 1)
            cluster.variables["WEIR_API_KEY"] = "wrong" * 4
            self.assertIn("key", cluster.attempt("stats").stderr)


if __name__ == "__main__":
    main()
