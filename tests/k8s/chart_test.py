"""What can be checked from the rendered chart alone."""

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

    def test_the_alerts_and_the_dashboard_are_carried_unchanged(self):
        objects, files = render(*EVERYTHING), ROOT / "k8s/weir/files"
        self.assertEqual(
            objects["PrometheusRule", "weir"]["spec"],
            yaml.safe_load((files / "alerts.yaml").read_text()),
        )
        self.assertEqual(
            objects["ConfigMap", "weir-grafana"]["data"]["weir.json"],
            (files / "grafana.json").read_text(),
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
            "workers: [{type: a}]": r"workers\[0\].command",
            "workers: [{type: fetch}, {type: fetch}]": r"workers\[1\].name",
            "watcher: {claimName: ''}": "watcher.claimName",
        }.items():
            with (
                self.subTest(values),
                self.assertRaisesRegex(AssertionError, f"(?s)Error: .*{named}"),
            ):
                render(*EVERYTHING, "--values", "-", input=values)


if __name__ == "__main__":
    main()
