"""Installs the chart, and runs the Pods that come of it. run.sh starts this, in namespaces of its own."""

import json

from tests.harness.processes import Process, eventually, main, run
from tests.k8s.control_plane import get, kubectl
from tests.k8s.node import IMAGES, Pod
from tests.k8s.release import FOLDER, NODE, Release


class OneReplica(Release):
    def install_everything(self, values="{}"):
        self.make_certificate()
        self.helm("--values=tests/k8s/values.yaml", values=values)

    def start(self, component):
        selector = f"--selector=app.kubernetes.io/component={component}"
        pod = Pod(
            NODE, eventually(f"{component} is admitted", lambda: get("pods", selector)["items"])[0]
        )
        pod.start()
        self.addCleanup(pod.process.kill)
        if component == "coordinator":
            self.assertEqual(
                len(
                    get(
                        "pods",
                        "--selector="
                        + ",".join(
                            map("=".join, get("service", "weir")["spec"]["selector"].items())
                        ),
                    )["items"]
                ),
                1,
            )
            self.coordinator = pod
            NODE.point(self.host, pod.address)
        pod.await_probes()
        return pod

    def weir(self, *arguments):
        return self.coordinator.exec("weir", *arguments)

    def start_napping(self):
        worker = self.start("worker-nap")
        job = json.loads(self.weir("submit", "nap", "{}", "--json"))["id"]
        eventually("the job runs", (worker.volumes["tmp"] / "started").exists)
        return worker, str(job)

    def wake(self, worker, job):
        (worker.volumes["tmp"] / "wake").touch()
        self.assertEqual(self.weir("wait", job), "rested\n")
        self.assertFalse(json.loads(self.weir("get", job, "--json")).get("errors"))

    def ask_as_keda(self, name):
        [trigger] = get("scaledobject", name)["spec"]["triggers"]
        sources = get("triggerauthentication", trigger["authenticationRef"]["name"])["spec"]
        given = {
            each["parameter"]: self.coordinator.secret(each["name"])[each["key"]]
            for each in sources["secretTargetRef"]
        }
        flags = ["--fail", "--oauth2-bearer", given["token"]]
        for flag, parameter in ("--cacert", "ca"), ("--cert", "cert"), ("--key", "key"):
            (FOLDER / f"keda-{parameter}").write_text(given[parameter])
            flags += flag, FOLDER / f"keda-{parameter}"
        answer = json.loads(run("curl", *flags, trigger["metadata"]["url"]))
        return answer[trigger["metadata"]["valueLocation"]]

    def test_the_namespace_refuses_a_pod_that_is_not_restricted(self):
        with self.assertRaisesRegex(AssertionError, "violates PodSecurity"):
            kubectl("run", "plain", "--image=localhost/weir:test")

    def test_the_least_values_run_with_and_without_keys(self):
        values = "{image: localhost/weir:test, workers: [{type: echo, command: [cat]}], auth: {enabled: %s}}"
        for keys in "true", "false":
            self.helm(values=values % keys)
            pods = self.start("coordinator"), self.start("worker-echo")
            self.assertEqual(self.weir("submit", "echo", "--raw", keys, "--wait").strip(), keys)
            for pod in reversed(pods):
                pod.terminate()
                self.assertEqual(pod.exit_code(), 0)
            run("helm", "uninstall", "weir")
            eventually("the Pods are gone", lambda: not get("pods")["items"])
            self.assertEqual(len(get("persistentvolumeclaims")["items"]), 1)

    def test_every_kind_of_worker_passes_a_job(self):
        self.install_everything()
        eventually("all are admitted", lambda: len(get("pods")["items"]) == 11)
        self.start("coordinator")
        shout = self.start("worker-shout-v1")
        self.assertTrue(shout.environment["WEIR_PORT"].startswith("tcp://"))
        self.assertEqual(
            self.weir("submit", "Shout.v1", "--raw", "hi", "--wait").strip(),
            "HI $$ $(WEIR_API_KEY)",
        )
        self.start("worker-own")
        self.assertEqual(self.weir("submit", "own", "--raw", "hi", "--wait").strip(), "hi")
        bare = self.start("worker-bare")
        self.assertEqual(self.weir("submit", "bare", "--raw", "hi", "--wait").strip(), "ih")
        with self.assertRaisesRegex(AssertionError, "confined to bare"):
            bare.exec("/opt/weir/bin/weir", "worker", "--type", "own", "--", "cat")
        self.start("worker-count-words")
        self.assertEqual(self.weir("submit", "count_words", '"a b"', "--wait").strip(), "2")
        self.start("worker-fetch")
        self.start("worker-ingest")
        (NODE.claim(self.namespace, "files") / "a.txt").write_text("one two three")
        self.start("watcher").process.expect("ingested a.txt: 3")
        with self.assertRaisesRegex(AssertionError, "needs an API key with the role"):
            shout.exec("weir", "pool", "set", "gpu", "--limit", "9")

    def test_keda_and_prometheus_are_told_where_to_ask(self):
        self.install_everything("keda: {push: true}")
        self.start("coordinator")
        for number in range(5):
            self.weir("submit", "nap", str(number))
        trigger = get("scaledobject", "weir-worker-nap")["spec"]["triggers"][0]["metadata"]
        answer = run(
            "grpcurl",
            "-plaintext",
            "-d",
            json.dumps({"scaledObjectRef": {"scalerMetadata": trigger}}),
            trigger["scalerAddress"].replace(self.host, self.coordinator.ipv6),
            "externalscaler.ExternalScaler/GetMetrics",
        )
        self.assertEqual(json.loads(answer)["metricValues"][0]["metricValue"], "3")

        self.install_everything()
        self.assertEqual(self.ask_as_keda("weir-worker-nap"), 3)

        [scrape] = get("servicemonitor", "weir")["spec"]["endpoints"]
        key = scrape["authorization"]["credentials"]
        metrics = run(
            "curl",
            "--fail",
            "--cacert",
            FOLDER / "tls.crt",
            "--oauth2-bearer",
            self.coordinator.secret(key["name"])[key["key"]],
            f"{scrape['scheme']}://{scrape['tlsConfig']['serverName']}:7431/metrics",
        )
        self.assertIn('weir_type_usable_slots{type="nap"} 3', metrics)

    def test_an_app_scales_on_the_children_of_a_waiting_job(self):
        app = "type: index, app: 'pipeline:app', image: 'localhost/tutorial:test', autoscaling: {max: 2}"
        self.install_everything(f"{{workers: [{{{app}}}], watcher: {{type: index}}}}")
        self.start("coordinator")
        worker = self.start("worker-index")
        self.assertEqual(self.ask_as_keda("weir-worker-index"), 0)
        self.weir("pause", "--type", "embed")
        (NODE.claim(self.namespace, "files") / "a.txt").write_text("one\n\ntwo")
        self.start("watcher")
        eventually("it waits", lambda: self.weir("list", "--state", "waiting", "--json"))
        worker.terminate()
        self.assertEqual(worker.exit_code(), 0)
        self.assertEqual(self.ask_as_keda("weir-worker-index"), 0)
        self.weir("resume", "--type", "embed")
        eventually("a worker is wanted", lambda: self.ask_as_keda("weir-worker-index") == 1)

    def test_an_upgrade_keeps_the_keys_and_reloads_the_config(self):
        self.install_everything()
        self.start("coordinator")

        def kept():
            return get("secret", "weir-keys")["data"], [
                each["spec"] for each in get("statefulsets,deployments")["items"]
            ]

        before = kept()
        self.install_everything("config: {pools: {gpu: {limit: 7}}}")
        self.assertEqual(kept(), before)
        self.coordinator.refresh()
        eventually(
            "the limit changes",
            lambda: (
                ("gpu", 7)
                in [
                    (pool["name"], pool["limit"])
                    for pool in json.loads(self.weir("stats", "--json"))["pools"]
                ]
            ),
        )

    def test_work_goes_on_when_the_coordinator_moves(self):
        self.install_everything()
        old = self.start("coordinator")
        self.start("worker-ingest")
        watcher, files = self.start("watcher"), NODE.claim(self.namespace, "files")
        (files / "before").write_text("one")
        watcher.process.expect("ingested before: 1")
        worker, job = self.start_napping()

        old.terminate()
        self.assertEqual(old.exit_code(), 0)
        old.unplug()
        self.assertNotEqual(self.start("coordinator").address, old.address)
        self.wake(worker, job)
        (files / "after").write_text("one two")
        watcher.process.expect("ingested after: 2")

    def test_the_backup_keeps_only_the_newest(self):
        self.install_everything()
        self.start("coordinator")
        backups = NODE.claim(self.namespace, "backups")
        (backups / "weir-20200101T000000Z.backup").touch()
        (backups / "other").touch()
        kubectl("create", "job", "now", "--from=cronjob/weir-backup")
        self.assertEqual(self.start("backup").exit_code(), 0)
        [newest] = backups.glob("*.backup")
        self.assertGreater(newest.stat().st_size, 0)
        self.assertTrue((backups / "other").exists())

    def test_scaling_in_spares_a_busy_pod(self):
        self.install_everything()
        self.start("coordinator")
        selector = "--selector=app.kubernetes.io/component=worker-nap"

        def scale(replicas):
            kubectl("scale", "deployment/weir-worker-nap", f"--replicas={replicas}")
            eventually("it has scaled", lambda: len(get("pods", selector)["items"]) == replicas)

        scale(8)
        worker, _ = self.start_napping()

        # From here, because a Pod's network does not reach the API server.
        account = FOLDER / "account"
        account.mkdir()
        (account / "token").write_text(kubectl("create", "token", "weir-idle-first").strip())
        (account / "namespace").write_text(self.namespace)
        (account / "ca.crt").symlink_to(FOLDER / "apiserver.crt")
        [container] = get("deployment", "weir-idle-first")["spec"]["template"]["spec"]["containers"]
        script = Process(
            *(word.replace("$$", "$") for word in container["command"]),
            env={
                "PATH": f"{(IMAGES / 'weir:test').resolve()}/opt/weir/bin:/usr/bin",
                "ACCOUNT_FOLDER": str(account),
                "KUBERNETES_SERVICE_HOST": "127.0.0.1",
                "KUBERNETES_SERVICE_PORT": "6443",
                "WEIR_ADDRESS": f"{self.host}:7430",
                "WEIR_API_KEY": worker.secret("weir-keys")["read"],
                "WEIR_TLS_CA": str(FOLDER / "tls.crt"),
            },
        )
        self.addCleanup(script.kill)
        eventually(
            "it is marked", lambda: get("pod", worker.host_name)["metadata"].get("annotations")
        )
        scale(1)
        self.assertEqual(get("pods", selector)["items"][0]["metadata"]["name"], worker.host_name)

    def test_a_worker_drains(self):
        self.install_everything()
        self.start("coordinator")
        worker, job = self.start_napping()
        worker.terminate()
        eventually(
            "it is not ready",
            lambda: not worker.passes(worker.container["readinessProbe"]["httpGet"]),
        )
        self.wake(worker, job)
        self.assertEqual(worker.exit_code(), 0)


if __name__ == "__main__":
    main()
