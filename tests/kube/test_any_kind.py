"""A user's own cases, on kinds that the harness has never heard of."""

import json

import pytest
import yaml

from harness.lab.cluster.api import kube_object
from harness.lab.faults.tools import existing, until
from tests.kube.helpers import QUICK, traces_of

pytestmark = pytest.mark.lab

HEAD = "metadata:\n  name: {{ name }}\n  namespace: {{ namespace }}\n  labels: {{ labels }}\n"
FILES = {
    "manifests/cron.yaml.j2": 'apiVersion: {{ api("CronJob") }}\nkind: CronJob\n'
    + HEAD
    + "spec: {schedule: '0 0 1 1 *', jobTemplate: {spec: {template: {{ pod }} }}}",
    "manifests/volcano.yaml.j2": "apiVersion: batch.volcano.sh/v1alpha1\nkind: Job\n"
    + HEAD
    + "spec: {tasks: 2}",
    "cases/own/test_own.py": """
from harness.core import Need, case, expect, record, step
from harness.kube import Program
from harness.kube.pods.spec import as_template

SAY_HOST = 'echo "MLCONFORM {\\\\"event\\\\": \\\\"said\\\\", \\\\"host\\\\": \\\\"$(uname -n)\\\\"}"'


@case("OWN1", title="Two kinds", creates=["ConfigMap", "CronJob", "Job.batch.volcano.sh"])
def test_kinds(cluster):
    with step("They are stored"):
        cron = cluster.apply("cron", "cron", pod=as_template(cluster.pod_manifest("cron", Program())))
        cluster.wait_for(cron, "its schedule", lambda seen: seen.get("spec"))
        job = cluster.apply("volcano", "job")
        expect("Its tasks", cluster.wait_for(job, "its spec", lambda seen: seen.get("spec"))["tasks"], 3)


@case("OWN2", title="On each node", needs=[Need.PODS], creates=["ConfigMap", "Pod"], for_each="nodes")
def test_each_node(case_run, pods):
    with step("It runs there, as it was given"):
        command = ["sh", "-c", SAY_HOST]
        image = case_run.target.cluster.images.python
        program = Program(image=image, command=command, pod_spec={"hostname": "mine"}, node=case_run.variant)
        pod = pods.start("p", program)
        expect("The host", pod.wait_event("said", "its line").host, "mine")
        record("node", pod.node)


@case("OWN3", title="It declares nothing")
def test_undeclared(cluster):
    cluster.apply("config-map", "map", data={"a": "b"})


@case("OWN4", title="It writes past the fixtures", creates=["ConfigMap"])
def test_direct_write(cluster):
    cluster.client.send("PATCH", "/api/v1/namespaces/default/configmaps/theirs", {"data": {"a": "changed"}})
    cluster.client.send("DELETE", "/api/v1/namespaces/default/configmaps/theirs")
""",
}
VOLCANO = kube_object(
    "apiextensions.k8s.io/v1",
    "CustomResourceDefinition",
    "jobs.batch.volcano.sh",
    spec={
        "group": "batch.volcano.sh",
        "scope": "Namespaced",
        "names": {"kind": "Job", "plural": "jobs"},
        "versions": [
            {
                "name": "v1alpha1",
                "served": True,
                "storage": True,
                "schema": {
                    "openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
                },
            }
        ],
    },
)


@pytest.fixture
def own(tmp_path):
    for name, text in FILES.items():
        (tmp_path / "own" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "own" / name).write_text(text)
    return QUICK | {"extensions": str(tmp_path / "own")}


def test_a_cronjob_and_another_groups_job_get_rights_waits_evidence_and_teardown(mlconform, lab, api, own):
    assert "no kind Job.batch.volcano.sh" in mlconform("run", "OWN1", target=own).case("OWN1")["reason"]
    default_queue = kube_object(
        "kueue.x-k8s.io/v1beta2", "LocalQueue", "default", "default", spec={"clusterQueue": "training"}
    )
    with existing(lab, VOLCANO, default_queue):
        until("the kind to be served", lambda: api.get("/apis/batch.volcano.sh/v1alpha1/jobs"))
        roles = yaml.safe_load_all(mlconform("doctor", "--rbac", "OWN1", target=own).stdout)
        preview, ran = (
            mlconform("preview", "OWN1", "--server", target=own),
            mlconform("run", "OWN1", target=own),
        )
        assert traces_of(api, ran.report["run_id"]) == []
    made = {
        (*rule["apiGroups"], *rule["resources"])
        for role in roles
        for rule in role["rules"]
        if "create" in rule["verbs"]
    }
    assert made >= {("batch", "cronjobs"), ("batch.volcano.sh", "jobs")}
    assert ("batch", "jobs") not in made
    assert preview.code == 0, preview.output
    assert "kind: CronJob" in preview.stdout, preview.output
    assert ran.case("OWN1")["reason"] == "Its tasks is 2, not 3", ran.output
    assert ran.case("OWN1")["warnings"] == [], ran.output
    seen = {
        obj["kind"]: obj for obj in yaml.safe_load_all((ran.out / "evidence/OWN1/objects.yaml").read_text())
    }
    assert seen["Job"]["spec"] == {"tasks": 2}
    # The Jobs that it will make must not fall into the namespace's default queue.
    labels = seen["CronJob"]["spec"]["jobTemplate"]["metadata"]["labels"]
    assert labels["kueue.x-k8s.io/queue-name"].endswith("-helpers")


def test_for_each_gives_a_result_a_node_and_an_undeclared_kind_draws_a_warning(mlconform, own):
    ran = mlconform("run", "OWN2", "OWN3", target=own)
    assert ran.verdicts == {"OWN2[node-1]": "pass", "OWN2[node-2]": "pass", "OWN3": "pass"}, ran.output
    assert [ran.case(f"OWN2[node-{n}]")["metrics"]["node"] for n in (1, 2)] == ["node-1", "node-2"]
    assert "ConfigMap, which its `creates` does not list" in ran.case("OWN3")["warnings"][0]


def test_a_preview_cannot_write(mlconform, lab, api, own):
    with existing(lab, kube_object("v1", "ConfigMap", "theirs", "default", data={"a": "b"})):
        ran = mlconform("preview", "OWN4", target=own)
        assert json.dumps(api.get("/api/v1/namespaces/default/configmaps/theirs")["data"]) == '{"a": "b"}'
    assert "# It would then PATCH /api/v1/namespaces/default/configmaps/theirs" in ran.stdout, ran.output
