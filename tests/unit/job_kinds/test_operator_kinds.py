"""What the harness submits as a RayJob, a PyTorchJob or an MPIJob, and how it reads one."""

from contextlib import ExitStack
from dataclasses import replace
from types import SimpleNamespace

import pytest

from harness.core import paths
from harness.core.capabilities import State, present
from harness.core.cases.catalog import load_catalog
from harness.core.errors import Missing
from harness.core.ownership.ledger import Ledger
from harness.core.run import CaseRun, Run
from harness.core.support.nested import dig, mappings
from harness.core.target import Target
from harness.kube.facts import Facts
from harness.kube.labels import OWNER_LABEL, RANK_LABEL
from harness.kube.operators.kubeflow.mpi_job import MpiJobKind
from harness.kube.operators.kubeflow.pytorch_job import PyTorchJobKind
from harness.kube.operators.kubernetes.job_kind import BatchJobKind
from harness.kube.operators.ray.job_kind import RayJobKind
from harness.kube.operators.ray.operator import OPERATOR, RayFacts
from harness.kube.pods.spec import Program, payload_files, pod_manifest
from harness.kube.preflight.permissions import role_for
from harness.kube.preview import _PreviewCluster
from harness.kube.training.kind import JobRequest

KINDS = [RayJobKind, PyTorchJobKind, MpiJobKind]
GPU = {"nvidia.com/gpu": "1"}


def target_with(**cluster):
    return Target.model_validate({"cluster": {"context": "any", **cluster}, "timeouts": {"expiry": 900}})


@pytest.fixture
def request_for(tmp_path):
    def make(kind, nodes=2, **settings):
        client = SimpleNamespace(server_time=lambda: 0, read_only=lambda writes: client)
        facts = {"cluster": {"served": {"": "v1"}}}
        run = Run("run", target_with(**settings), Ledger("run", tmp_path), tmp_path, facts=facts)
        case = CaseRun(run, next(spec for spec in load_catalog([paths.CASES]) if spec.id == "C2"))
        stack.enter_context(case.stack)
        cluster = _PreviewCluster(client, case, [])
        cluster.pod_manifest = lambda name, program, labels=None: pod_manifest(
            cluster,
            name,
            program,
            ",".join(payload_files(cluster, program.module, *program.helpers)),
            labels or {},
        )
        program = Program(
            "train", ["/data", "5"], accelerator=GPU, claim="c", image=kind().image(cluster.settings)
        )
        return JobRequest(cluster, "mlc-run-tag-training", program, nodes)

    with ExitStack() as stack:
        yield make


def templates(job):
    return [one for one in mappings(job["spec"]) if dig(one, "spec", "containers")]


@pytest.mark.parametrize(("kind", "pod_sets"), [(RayJobKind, 3), (PyTorchJobKind, 2), (MpiJobKind, 2)])
def test_every_pod_yields_ends_by_itself_and_is_restricted(request_for, kind, pod_sets):
    job = kind().render(request_for(kind, priority_class="lowest"))
    found, submitter = templates(job), job["spec"].get("submitterPodTemplate")
    assert len(found) == pod_sets
    for template in found:
        pod = template["spec"]
        assert template["metadata"]["labels"][OWNER_LABEL] == "mlc-run-tag-training"
        assert pod["priorityClassName"] == "lowest"
        assert pod["activeDeadlineSeconds"] == (300 if template is submitter else 900)  # it has three tries
        assert pod["securityContext"]["runAsNonRoot"]
        for container in [*pod["containers"], *pod.get("initContainers", [])]:
            assert container["securityContext"]["capabilities"] == {"drop": ["ALL"]}
            assert container["resources"]["limits"].keys() >= {"cpu", "memory"}


@pytest.mark.parametrize("kind", KINDS)
def test_the_job_has_a_deadline_of_its_own(request_for, kind):
    spec = kind().render(request_for(kind))["spec"]
    assert spec.get("runPolicy", spec)["activeDeadlineSeconds"] == 900


@pytest.mark.parametrize("retries", [0, 3])
def test_a_job_that_retries_has_a_deadline_of_its_own(request_for, retries):
    request = replace(request_for(BatchJobKind, nodes=1), retries=retries)
    assert BatchJobKind().render(request)["spec"]["activeDeadlineSeconds"] == 900


@pytest.mark.parametrize("kind", KINDS)
def test_only_ranks_hold_an_accelerator_or_the_claim(request_for, kind):
    for template in templates(kind().render(request_for(kind))):
        is_rank, pod = RANK_LABEL in template["metadata"]["labels"], template["spec"]
        assert ("nvidia.com/gpu" in pod["containers"][0]["resources"]["limits"]) == is_rank
        assert any("persistentVolumeClaim" in volume for volume in pod["volumes"]) == is_rank
        assert (pod["containers"][0].get("args") == ["/data", "5"]) == is_rank


@pytest.mark.parametrize(("kind", "launcher"), [(RayJobKind, "ray_job.py"), (MpiJobKind, "mpi_job.py")])
def test_a_worker_gets_its_launcher_beside_the_payload_and_no_api_token(request_for, kind, launcher):
    found = templates(kind().render(request_for(kind)))
    (worker,) = (one for one in found if RANK_LABEL in one["metadata"]["labels"])
    files = worker["spec"]["volumes"][0]["configMap"]["name"].split(",")
    assert {"train.py", launcher, "worker_pod.py", "events.py"} <= set(files)
    assert {one["spec"]["automountServiceAccountToken"] for one in found} == {False}


def test_a_pytorchjob_of_one_node_is_only_a_master(request_for):
    job = PyTorchJobKind().render(request_for(PyTorchJobKind, nodes=1))
    assert list(job["spec"]["pytorchReplicaSpecs"]) == ["Master"]


def test_ray_picks_no_group_where_the_site_assigns_the_user(request_for):
    for settings, group in (({}, 100), ({"run_as_user": "unset"}, None)):
        found = templates(RayJobKind().render(request_for(RayJobKind, **settings)))
        assert {one["spec"]["securityContext"].get("runAsGroup") for one in found} == {group}


@pytest.mark.parametrize(
    ("image", "release"),
    [
        ("rayproject/ray:2.58.0-py312", "2.58.0"),
        ("r.example:5000/ray:2.53.1@sha256:0a", "2.53.1"),
        ("r.example:5000/ray", "2.52.0"),
        ("r.example/platform:1.4.0", "2.52.0"),
    ],
)
def test_ray_is_behind_a_token_whatever_its_image_is_called(request_for, image, release):
    cluster = RayJobKind().render(request_for(RayJobKind, ray={"image": image}))["spec"]["rayClusterSpec"]
    assert cluster["authOptions"] == {"mode": "token"}
    assert cluster["rayVersion"] == release


@pytest.mark.parametrize(
    ("schema", "consent", "state"),
    [('{"authOptions":{}}', False, State.PRESENT), ("{}", False, State.ABSENT), ("{}", True, State.PRESENT)],
)
def test_a_kuberay_without_tokens_needs_consent(schema, consent, state):
    inspection = SimpleNamespace(
        installed=lambda need, *_: present(need, "It is there"),
        client=SimpleNamespace(text=lambda path: schema),
        facts=Facts(served={}, accelerators=1),
        settings=target_with(ray={"may_run_unauthenticated": consent}).cluster,
    )
    found = OPERATOR.probes["kuberay"](inspection)
    assert found.state is state
    assert found.why is (Missing.UNSAFE if state is State.ABSENT else None)
    assert inspection.facts.of(RayFacts).has_tokens == (schema != "{}")


@pytest.mark.parametrize(
    ("deployment", "verdict", "ending"),
    [
        ("Running", "SUCCEEDED", None),
        ("Suspended", None, None),
        ("Complete", "SUCCEEDED", "Complete"),
        ("Complete", "STOPPED", "Failed"),
        ("Failed", "SUCCEEDED", "Failed"),
        ("ValidationFailed", None, "Failed"),
    ],
)
def test_a_rayjob_is_complete_only_if_ray_says_so_too(deployment, verdict, ending):
    job = {"status": {"jobDeploymentStatus": deployment, "jobStatus": verdict}}
    assert RayJobKind().ending(job) == ending


@pytest.mark.parametrize(("kind", "longest"), [(RayJobKind, 47), (MpiJobKind, 54)])
def test_a_rejected_job_has_a_name_that_only_its_operator_refuses(request_for, kind, longest):
    job = kind().rejected(request_for(kind))
    assert longest < len(job["metadata"]["name"]) <= 63
    assert {one["metadata"]["labels"][OWNER_LABEL] for one in templates(job)} == {job["metadata"]["name"]}


@pytest.mark.parametrize("kind", ["rayjob", "mpijob"])
def test_the_printed_role_reads_no_secret(kind):
    c2 = next(spec for spec in load_catalog([paths.CASES]) if spec.id == "C2")
    printed = role_for([c2.on(job=kind)], None)
    assert f"{kind}s" in printed
    assert "services" in printed
    assert "secrets" not in printed
