"""What can be checked from the rendered chart alone."""

import base64
import json
import os
import re
import unittest

import yaml

from tests.harness.processes import ROOT, main, run

EVERYTHING = ("--values", "tests/k8s/values.yaml")


def render(*flags, **options):
    text = run("helm", "template", "weir", "k8s/weir", *flags, **options)
    return {
        (each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(text) if each
    }


def checked_config(objects):
    text = objects["ConfigMap", "weir-config"]["data"]["weir.yaml"]
    return json.loads(
        run(os.environ["WEIR"], "config", "check", "--json", "/dev/stdin", input=text)
    )


def worker_of(settings):
    values = f"{{image: weir, workers: [{{type: a, {settings}}}]}}"
    return render("--values", "-", input=values)["Deployment", "weir-worker-a"]["spec"]


def container_of(workload):
    return workload["spec"]["template"]["spec"]["containers"][0]


class Chart(unittest.TestCase):
    def test_it_lints(self):
        for flags in ("--set", "image=weir"), EVERYTHING:
            run("helm", "lint", "--strict", "k8s/weir", *flags)

    def test_it_has_the_programs_version(self):
        chart = yaml.safe_load((ROOT / "k8s/weir/Chart.yaml").read_text())
        self.assertEqual(run(os.environ["WEIR"], "--version"), f"weir {chart['appVersion']}\n")

    def test_the_config_is_valid(self):
        self.assertIn("ingest", checked_config(render("--set", "image=weir"))["pools"])
        config = checked_config(render(*EVERYTHING))
        self.assertEqual(config["pools"]["gpu"]["limit"], 3)
        self.assertEqual(int(config["min_free_bytes"]), 1048576)

    def test_the_values_in_the_docs_are_valid(self):
        values = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/kubernetes.md").read_text(), re.S)[1]
        self.assertIn("gpu", checked_config(render("--values", "-", input=values))["pools"])

    def test_a_worker_has_longer_to_stop_than_to_drain(self):
        pod = render(*EVERYTHING)["Deployment", "weir-worker-nap"]["spec"]["template"]["spec"]
        self.assertIn("--drain=300s", pod["containers"][0]["command"])
        self.assertGreater(pod["terminationGracePeriodSeconds"], 300)

    def test_by_default_an_upgrade_needs_no_spare_room_and_a_job_may_finish(self):
        spec = worker_of("command: [cat]")
        self.assertEqual(spec["strategy"]["rollingUpdate"]["maxUnavailable"], 1)
        grace = spec["template"]["spec"]["terminationGracePeriodSeconds"]
        self.assertTrue(30 * 60 < grace < spec["progressDeadlineSeconds"])
        spec = worker_of("command: [cat], strategy: {type: Recreate}")
        self.assertEqual(spec["strategy"], {"type": "Recreate"})

    def test_every_pod_takes_the_usual_settings(self):
        given = {
            "serviceAccountName": "own",
            "automountServiceAccountToken": True,
            "runtimeClassName": "nvidia",
            "priorityClassName": "high",
            "topologySpreadConstraints": [{"maxSkew": 1}],
            "initContainers": [{"name": "first"}],
        }
        own = given | {
            "envFrom": [{"secretRef": {"name": "s"}}],
            "podLabels": {"team": "a", "app.kubernetes.io/name": "other"},
            "podAnnotations": {"note": "1"},
            "securityContext": {"readOnlyRootFilesystem": False, "runAsUser": 0},
            "podSecurityContext": {"fsGroup": 7},
        }
        values = dict.fromkeys(["coordinator", "watcher", "backup", "idleFirst"], own)
        values["workers"] = [{"type": "fetch", "autoscaling": {"max": 2}} | own]
        specs = [
            each.get("spec", {})
            for each in render(*EVERYTHING, "--values", "-", input=json.dumps(values)).values()
        ]
        pods = [each.get("jobTemplate", {"spec": each})["spec"].get("template") for each in specs]
        self.assertEqual(len(pods := [pod for pod in pods if pod]), 5)
        for pod in pods:
            self.assertEqual({name: pod["spec"][name] for name in given}, given)
            self.assertEqual(pod["spec"]["securityContext"]["fsGroup"], 7)
            self.assertEqual(pod["metadata"]["annotations"], own["podAnnotations"])
            labels, [container] = pod["metadata"]["labels"], pod["spec"]["containers"]
            self.assertEqual((labels["team"], labels["app.kubernetes.io/name"]), ("a", "weir"))
            self.assertEqual(container["envFrom"], own["envFrom"])
            self.assertLess(own["securityContext"].items(), container["securityContext"].items())

    def test_a_worker_takes_a_capacity_and_a_gpu(self):
        gpu = "capacity: 24000000, resources: {limits: {nvidia.com/gpu: 1}}"
        for runs in "app: tasks:app", "command: [cat]":
            [container] = worker_of(f"{runs}, {gpu}")["template"]["spec"]["containers"]
            self.assertIn("--capacity=24000000", container["command"])
            self.assertEqual(container["resources"]["limits"], {"nvidia.com/gpu": 1})

    def test_an_app_and_an_image_without_weir(self):
        [container] = worker_of("app: tasks:app")["template"]["spec"]["containers"]
        self.assertEqual(container["command"][:2], ["weir-worker", "tasks:app"])
        self.assertEqual(container["env"][1]["valueFrom"]["secretKeyRef"]["key"], "app")
        self.assertIn("readinessProbe", container)
        self.assertEqual(container["resources"]["requests"]["memory"], "256Mi")
        pod = worker_of("command: [cat], image: cuda, addWeir: true")["template"]["spec"]
        self.assertEqual(
            [each["image"] for each in pod["initContainers"] + pod["containers"]], ["weir", "cuda"]
        )
        self.assertEqual(pod["containers"][0]["command"][0], "/opt/weir/bin/weir")

    def test_a_key_can_be_confined(self):
        data = render(*EVERYTHING)["Secret", "weir-keys"]["data"]
        key, lines = (base64.b64decode(data[name]).decode() for name in ("bare", "keys"))
        self.assertIn(f"work:{key}:name=bare:types=bare", lines.splitlines())

    def test_keda_needs_no_coordinator_to_make_its_hpa(self):
        for push, kind, port in ("false", "metrics-api", 7431), ("true", "external-push", 7432):
            objects = render(*EVERYTHING, "--set", f"keda.push={push}")
            [trigger] = objects["ScaledObject", "weir-worker-nap"]["spec"]["triggers"]
            self.assertEqual(trigger["type"], kind)
            rule = objects["NetworkPolicy", "weir-coordinator"]["spec"]["ingress"][1]
            self.assertEqual(rule["ports"], [{"port": port}])

    def test_an_app_scales_as_one(self):
        workers = "workers: [{type: a, app: b, autoscaling: {max: 1}}]"
        for push, key, end in ("false", "url", "?type=a&app=true"), ("true", "app", "true"):
            objects = render(*EVERYTHING, f"--set=keda.push={push}", "--values=-", input=workers)
            [trigger] = objects["ScaledObject", "weir-worker-a"]["spec"]["triggers"]
            self.assertTrue(trigger["metadata"][key].endswith(end))

    def test_older_and_newer_keda_are_told_to_trust_the_authority(self):
        for auth, tls, modes, parameters in [
            (True, "s", ("bearer", "bearer,tls"), {"token", "ca", "cert", "key"}),
            (False, "s", ("tls", "tls"), {"ca", "cert", "key"}),
            (True, "", ("bearer", "bearer"), {"token"}),
        ]:
            values = {"image": "weir", "auth": {"enabled": auth}, "tls": {"secretName": tls}}
            values["workers"] = [{"type": "fetch", "autoscaling": {"max": 1}}]
            objects = render("--values=-", input=json.dumps(values))
            [trigger] = objects["ScaledObject", "weir-worker-fetch"]["spec"]["triggers"]
            metadata = trigger["metadata"]
            self.assertEqual((metadata["authMode"], metadata["authModes"]), modes)
            given = objects["TriggerAuthentication", "weir"]["spec"]["secretTargetRef"]
            self.assertEqual({each["parameter"] for each in given}, parameters)

    def test_the_watchers_volume_goes_to_the_workers_of_its_type(self):
        workers = [{"type": name, "command": ["cat"]} for name in ("ingest", "ocr")]
        workers.append({"type": "app", "app": "tasks"})
        for watcher, flag, takes in [
            ({}, "--type=ingest", "ingest"),
            ({"type": "ocr"}, "--type=ocr", "ocr"),
            ({"flags": ["--type", "ocr"]}, "--type ocr", "ocr"),
            ({"type": "another_task"}, "--type=another_task", "app"),
        ]:
            values = json.dumps({"workers": workers, "watcher": watcher})
            objects = render(*EVERYTHING, "--values=-", input=values)
            command = " ".join(container_of(objects["Deployment", "weir-watcher"])["command"])
            self.assertEqual(re.findall(r"--type.\w+", command), [flag])
            for name in "ingest", "ocr", "app":
                container = container_of(objects["Deployment", f"weir-worker-{name}"])
                mounts = [each["mountPath"] for each in container["volumeMounts"]]
                self.assertEqual("/ingest" in mounts, name == takes)
                self.assertEqual("--root=/ingest" in container["command"], name == takes)

    def test_a_bucket_can_be_given_either_way(self):
        blobs = "{url: 's3://b/p', region: r, endpoint: 'http://e', secretName: s}"
        objects = render("--values=-", input=f"{{image: weir, blobs: {blobs}}}")
        self.assertEqual(checked_config(objects)["blobs"], "s3://b/p")
        container = container_of(objects["StatefulSet", "weir"])
        self.assertEqual(container["envFrom"], [{"secretRef": {"name": "s"}}])
        variables = {each["name"]: each.get("value") for each in container["env"]}
        wanted = {"AWS_REGION": "r", "AWS_ENDPOINT_URL_S3": "http://e"}
        self.assertLess(wanted.items(), variables.items())
        objects = render("--set", "image=weir,config.blobs=s3://b/p")
        self.assertEqual(checked_config(objects)["blobs"], "s3://b/p")

    def test_nothing_may_patch_pods_unless_it_is_wanted(self):
        for flags, wanted in [
            (("--set", "image=weir"), False),
            (("--set", "image=weir,idleFirst.enabled=true"), True),
            (EVERYTHING, True),
            ((*EVERYTHING, "--set", "idleFirst.enabled=false"), False),
        ]:
            self.assertEqual(("Role", "weir-idle-first") in render(*flags), wanted)

    def test_the_ingress_leads_to_the_dashboard(self):
        [rule] = render(*EVERYTHING)["Ingress", "weir"]["spec"]["rules"]
        service = rule["http"]["paths"][0]["backend"]["service"]
        self.assertEqual(service, {"name": "weir", "port": {"name": "http"}})

    def test_the_ingress_can_expose_only_callbacks_and_output(self):
        for value, paths in ("true", "/"), ("null", "/"), ("false", "/callbacks/ /output/"):
            ingress = render(*EVERYTHING, f"--set=ingress.dashboard={value}")["Ingress", "weir"]
            [rule] = ingress["spec"]["rules"]
            self.assertEqual([each["path"] for each in rule["http"]["paths"]], paths.split())

    def test_the_public_url_is_given_or_the_ingress_or_the_service(self):
        for value, url in {
            "publicUrl=https://example.com/weir": "https://example.com/weir",
            "ingress.tls[0].secretName=s": "https://weir.example.com",
            "ingress.enabled=true": "http://weir.example.com",
            "ingress.enabled=false": "https://weir.jobs.svc:7431",
        }.items():
            objects = render(*EVERYTHING, "--namespace=jobs", "--set", value)
            variables = container_of(objects["StatefulSet", "weir"])["env"]
            self.assertIn({"name": "WEIR_PUBLIC_URL", "value": url}, variables)

    def test_the_ingress_speaks_https_only_to_a_backend_with_tls(self):
        for secret, protocol in ("s", "HTTPS"), ("", None):
            ingress = render(*EVERYTHING, f"--set=tls.secretName={secret}")["Ingress", "weir"]
            name = "nginx.ingress.kubernetes.io/backend-protocol"
            self.assertEqual(ingress["metadata"]["annotations"].get(name), protocol)

    def test_compose_opens_its_ports_only_to_this_computer(self):
        services = json.loads(run("docker-compose", "config", "--format", "json"))["services"]
        self.assertEqual({port["host_ip"] for port in services["weir"]["ports"]}, {"127.0.0.1"})

    def test_three_replicas_are_kept_apart_and_known_to_the_workers(self):
        objects = render(*EVERYTHING, "--set", "replicas=3,etcd.image=etcd")
        for name in "weir", "weir-etcd":
            spec = objects["StatefulSet", name]["spec"]
            (rule,) = spec["template"]["spec"]["affinity"]["podAntiAffinity"].values()
            self.assertEqual(spec["replicas"], 3)
            self.assertEqual(rule[0]["labelSelector"], spec["selector"])
            budget = objects["PodDisruptionBudget", name]["spec"]
            self.assertEqual(budget["selector"], spec["selector"])
        pod = objects["Deployment", "weir-worker-nap"]["spec"]["template"]["spec"]
        names = [each.split(".")[0] for each in pod["containers"][0]["env"][0]["value"].split(",")]
        self.assertEqual(names, ["weir-0", "weir-1", "weir-2"])
        self.assertLessEqual({("Service", name) for name in names}, objects.keys())

    def test_an_outside_etcd_takes_the_place_of_the_charts(self):
        objects = render("--set", "image=weir,replicas=3,etcd.urls={https://e:1},etcd.secretName=s")
        self.assertNotIn(("StatefulSet", "weir-etcd"), objects)
        pod = objects["StatefulSet", "weir"]["spec"]["template"]["spec"]
        self.assertIn("--etcd=https://e:1 --etcd-ca=", pod["containers"][0]["command"][2])

    def test_with_secrets_of_your_own_every_rendering_is_the_same(self):
        values = "image=weir,replicas=3,etcd.image=e,etcd.secretName=s,auth.existingSecret=k"
        objects = render("--set", values)
        self.assertEqual(objects, render("--set", values))
        for name in "weir", "weir-etcd":
            volumes = objects["StatefulSet", name]["spec"]["template"]["spec"]["volumes"]
            self.assertIn({"secretName": "s"}, [each.get("secret") for each in volumes])

    def test_the_alerts_and_the_dashboard_are_carried_unchanged(self):
        objects = render(*EVERYTHING, "--set", "monitoring.serviceMonitor=false")
        files = ROOT / "k8s/weir/files"
        self.assertEqual(
            objects["PrometheusRule", "weir"]["spec"],
            yaml.safe_load((files / "alerts.yaml").read_text()),
        )
        self.assertEqual(
            objects["ConfigMap", "weir-grafana"]["data"]["weir.json"],
            (files / "grafana.json").read_text(),
        )

    def test_a_releases_alerts_keep_to_its_own_series(self):
        rules = render(*EVERYTHING, "--namespace", "jobs")["PrometheusRule", "weir"]["spec"]
        text = yaml.safe_dump(rules, width=10_000)
        run("promtool", "check", "rules", "/dev/stdin", input=text)
        self.assertEqual(
            set(re.findall(r"weir_\w+(.{33})", text)), {'{namespace="jobs",service="weir",'}
        )

    def test_no_peers_does_not_mean_everyone(self):
        nobody = "networkPolicy: {clients: [], monitoring: [], keda: []}"
        objects = render(*EVERYTHING, "--values", "-", input=nobody)
        self.assertNotIn("ingress", objects["NetworkPolicy", "weir"]["spec"])
        [rule] = objects["NetworkPolicy", "weir-coordinator"]["spec"]["ingress"]
        self.assertEqual(
            rule["from"], [{"podSelector": objects["NetworkPolicy", "weir"]["spec"]["podSelector"]}]
        )

    def test_mistakes_are_named(self):
        for values, named in {
            "image: ''": "image",
            "coordinator: {replicas: 2}": "replicas",
            "workers: [{type: a, command: [cat], slots: 0}]": "slots",
            "workers: [{type: a, command: [b], standalone: true, capacity: 1}]": "capacity",
            "workers: [{type: a}]": r"workers\[0\].command",
            "workers: [{type: fetch}, {type: fetch}]": r"workers\[1\].name",
            "watcher: {claimName: ''}": "watcher.claimName",
            "watcher: {serviceAccount: a}": "serviceAccount",
            "workers: [{type: a, app: b, command: [c]}]": r"workers\[0\].app",
            "workers: [{type: fetch, key: lost}]": r"workers\[0\].key",
            "auth: {keys: {admin: {roles: [read]}}}": "auth.keys.admin",
            "auth: {keys: {web: {roles: [read], tenants: []}}}": "tenants",
            "auth: {enabled: false, keys: null}": "ingress.enabled|key",
            "{blobs: {url: 's3://a'}, config: {blobs: 's3://b'}}": "blobs.url",
            "backup: {claimName: ''}": "backup.claimName",
        }.items():
            with (
                self.subTest(values),
                self.assertRaisesRegex(AssertionError, f"(?s)Error: .*{named}"),
            ):
                render(*EVERYTHING, "--values", "-", input=values)


if __name__ == "__main__":
    main()
