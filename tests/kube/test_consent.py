"""What could cost money or keep production out needs its key, and so does what cannot be ruled out."""

from contextlib import contextmanager

import pytest
import yaml

from harness.lab.cluster.api import kube_object
from harness.lab.components.kueue.residents import KUEUE, resident_queue
from harness.lab.faults.tools import existing, kueue_configured, until
from harness.lab.sites import bystanders
from tests.kube.helpers import QUICK, namespace, traces_of, user_with, write_kubeconfig

pytestmark = pytest.mark.lab

PROVISIONING, MULTIKUEUE = "kueue.x-k8s.io/provisioning-request", "kueue.x-k8s.io/multikueue"
LENT = {"namespace": "default", "queues": {"training": "checked"}}
MAY_PROVISION = {"kueue": {"may_provision": True}}
MAY_HOLD = {"accelerator": {"may_hold": True}}
HUMBLE = kube_object("scheduling.k8s.io/v1", "PriorityClass", "humble", value=-5, preemptionPolicy="Never")
# Python runs this at start-up. It makes a TrainJob like a plugin's kind that names no integration.
NAMES_NO_INTEGRATION = """
from harness.kube.operators.trainer.job_kind import TrainJobKind
object.__setattr__(TrainJobKind.kind, "integration", None)
"""


def skip_of(ran, case, code="unsafe"):
    result = ran.case(case)
    assert result["verdict"] == "skip", ran.output
    assert result["reason_code"] == code, ran.output
    return result["reason"]


def checked_queue(lab, *controllers):
    checks = [
        kube_object(KUEUE, "AdmissionCheck", f"check-{n}", spec={"controllerName": controller})
        for n, controller in enumerate(controllers)
    ]
    queue = resident_queue("checked", 1, owner=False)
    if checks:
        rules = [{"name": check["metadata"]["name"]} for check in checks]
        queue["spec"]["admissionChecksStrategy"] = {"admissionChecks": rules}
    local = kube_object(KUEUE, "LocalQueue", "checked", "default", spec={"clusterQueue": "checked"})
    return existing(lab, *checks, queue, local)


@pytest.fixture
def as_printed(mlconform, lab, tmp_path):
    """A `cluster` section whose user has the roles that `doctor --rbac` prints, less some resources."""

    @contextmanager
    def user(case, cluster, *, without=()):
        roles = list(
            yaml.safe_load_all(mlconform("doctor", "--rbac", case, target={"cluster": cluster}).stdout)
        )
        for role in roles:
            role["rules"] = [rule for rule in role["rules"] if rule["resources"][0] not in without]
        with user_with(lab, roles) as token:
            yield cluster | write_kubeconfig(lab, tmp_path / "config", user={"token": token})

    return user


@pytest.mark.parametrize("version", ["v1beta2", pytest.param("v1beta1", marks=pytest.mark.full)])
def test_a_queue_that_provisions_needs_its_key(mlconform, lab, version):
    target = {"cluster": LENT | {"kueue": {"api_version": version}}}
    with checked_queue(lab, PROVISIONING):
        ran, doctor, preview = (mlconform(verb, "C2", target=target) for verb in ("run", "doctor", "preview"))
    assert "cluster.kueue.may_provision" in skip_of(ran, "C2")
    assert "cluster.kueue.may_provision" in doctor.stdout
    assert "cluster.kueue.may_provision" in preview.stdout


@pytest.mark.parametrize(
    ("controller", "words"),
    [
        (MULTIKUEUE, "another cluster"),
        pytest.param("example.com/budget", "not known", marks=pytest.mark.full),
    ],
)
def test_no_key_allows_any_other_check(mlconform, lab, controller, words):
    queues = {"queues": {"training": "checked", "admission_checks": "none"}}
    with checked_queue(lab, PROVISIONING, controller):
        ran = mlconform("run", "C2", target={"cluster": LENT | MAY_PROVISION | queues})
    assert words in skip_of(ran, "C2")


@pytest.mark.full
def test_on_provisioning_a_request_is_made_only_with_the_key(mlconform, lab, api):
    with lab.site("provisioning"), bystanders.watching(lab) as disturbances:
        refused = mlconform("run", "C2", "C7", "C22", target={})
        unasked = lab.control("cluster", "provisioning_requests")
        allowed = mlconform("run", "C2", target={"cluster": MAY_PROVISION})
        asked = lab.control("cluster", "provisioning_requests")
        until("the request to go with its job", lambda: not traces_of(api, allowed.report["run_id"]))
    assert all("cluster.kueue.may_provision" in skip_of(refused, case) for case in ("C2", "C7", "C22"))
    assert unasked == []
    assert allowed.verdicts == {"C2": "pass"}, allowed.output
    assert [allowed.report["run_id"] in name for name in asked] == [True]
    assert disturbances == []


@pytest.mark.full
def test_the_printed_roles_let_a_confined_user_see_all_that_the_guards_need(mlconform, lab, as_printed):
    with (
        existing(lab, HUMBLE),
        checked_queue(lab),
        as_printed("C2", LENT | {"priority_class": "humble"}) as cluster,
    ):
        ran = mlconform("run", "C2", target={"cluster": cluster})
    assert ran.verdicts == {"C2": "pass"}, ran.output


@pytest.mark.full
@pytest.mark.parametrize(
    ("hidden", "more", "key"),
    [
        ("clusterqueues", {}, "cluster.queues.admission_checks"),
        ("clusterqueues", {"admission_checks": "provisioning"}, "cluster.kueue.may_provision"),
        ("admissionchecks", {"admission_checks": "none"}, "cluster.queues.admission_checks"),
    ],
)
def test_a_check_that_cannot_be_read_is_not_safe(mlconform, lab, as_printed, hidden, more, key):
    queues = {"queues": {"training": "checked", "preempts_nothing": True} | more}
    with checked_queue(lab, PROVISIONING), as_printed("C2", LENT, without=[hidden]) as cluster:
        ran = mlconform("run", "C2", target={"cluster": cluster | queues})
    assert key in skip_of(ran, "C2")


@pytest.mark.full
def test_a_false_word_on_multikueue_is_caught_by_the_dry_run(mlconform, lab, as_printed):
    queues = {"queues": {"training": "checked", "preempts_nothing": True, "admission_checks": "none"}}
    with checked_queue(lab, MULTIKUEUE), as_printed("C2", LENT, without=["clusterqueues"]) as cluster:
        ran = mlconform("run", "C2", target={"cluster": cluster | queues})
    assert "MultiKueue would send" in skip_of(ran, "C2")


def test_a_configuration_that_cannot_be_read_counts_as_blocking(mlconform):
    unread = {"namespace": "elsewhere"}
    ran = mlconform("run", "C8", target={"cluster": QUICK["cluster"] | {"kueue": unread}})
    assert "cluster.kueue.may_block_admission" in skip_of(ran, "C8")
    consent = {"kueue": unread | {"may_block_admission": True}}
    assert "may_block_admission" not in mlconform("doctor", "C8", target={"cluster": consent}).stdout


@pytest.mark.full
def test_what_an_unmanaged_job_makes_stays_out_of_the_default_queue(mlconform, lab, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(NAMES_NO_INTEGRATION)
    unread = {"kueue": {"namespace": "elsewhere", "may_block_admission": True}}
    only_jobsets = {"integrations": {"frameworks": ["batch/job", "jobset.x-k8s.io/jobset"]}}
    with (
        namespace(lab) as team,
        kueue_configured(lab, only_jobsets),
        existing(lab, kube_object(KUEUE, "LocalQueue", "default", team, spec={"clusterQueue": "inference"})),
    ):
        target = {"cluster": {"namespace": team} | unread}
        ran = mlconform("run", "C2", target=target)
        unnamed = mlconform("run", "C2", target=target, env={"PYTHONPATH": str(tmp_path)})
    assert "does not suspend a TrainJob" in skip_of(ran, "C2", "unsupported")
    assert "the LocalQueue default could take what it makes" in skip_of(unnamed, "C2")


@pytest.mark.full
def test_a_priority_class_that_cannot_be_read_is_seen_in_a_dry_run(mlconform, lab, as_printed):
    proud = kube_object("scheduling.k8s.io/v1", "PriorityClass", "proud", value=1000)
    with (
        existing(lab, proud),
        checked_queue(lab),
        as_printed("C2", LENT | {"priority_class": "proud"}) as cluster,
    ):
        ran = mlconform("run", "C2", target={"cluster": cluster})
    assert "would not yield to production" in skip_of(ran, "C2")


def topology(lab, api):
    levels = kube_object(
        KUEUE, "Topology", "racks", spec={"levels": [{"nodeLabel": "kubernetes.io/hostname"}]}
    )
    spec = {"topologyName": "racks", "nodeLabels": {"kubernetes.io/os": "linux"}}
    return existing(lab, levels, kube_object(KUEUE, "ResourceFlavor", "racked", spec=spec))


@contextmanager
def hami(lab, api):
    def annotate(value):
        patch = {"metadata": {"annotations": {"hami.io/node-nvidia-register": value}}}
        api.send("PATCH", "/api/v1/nodes/node-1", patch)

    annotate("GPU-0,10,32768,100,NVIDIA-Tesla V100,0,true:")
    try:
        yield
    finally:
        annotate(None)


@pytest.mark.parametrize(
    ("setup", "words"), [(topology, "topology-aware"), pytest.param(hami, "HAMi", marks=pytest.mark.full)]
)
def test_an_accelerator_that_production_cannot_take_back_needs_may_hold(
    mlconform, lab, api, tmp_path, setup, words
):
    context = yaml.safe_load(lab.kubeconfig.read_text())["contexts"][0]["name"]
    with setup(lab, api):
        ran = mlconform("run", "C8", target=QUICK)
        without_one = mlconform("doctor", "C2", target=QUICK)
        allowed = mlconform("doctor", "C8", target={"cluster": MAY_HOLD})
        mlconform("init", "--context", context, env={"KUBECONFIG": str(lab.kubeconfig)})
    assert words in skip_of(ran, "C8")
    assert "cluster.accelerator.may_hold" in skip_of(ran, "C8")
    assert "may_hold" not in without_one.stdout + allowed.stdout
    first_target = (tmp_path / "mlconform.yaml").read_text()
    assert words in first_target
    assert "    # may_hold: true\n" in first_target


@pytest.mark.full
def test_a_user_who_may_not_list_nodes_cannot_rule_hami_out(mlconform, as_printed):
    declared = {"capabilities": ["pods", "accelerator"]}
    with as_printed("C8", {}, without=["nodes"]) as cluster:
        refused = mlconform("run", "C8", target=declared | {"cluster": cluster})
        allowed = mlconform("run", "C8", target=declared | {"cluster": cluster | MAY_HOLD})
    assert "may not list Nodes" in skip_of(refused, "C8")
    assert allowed.verdicts == {"C8": "pass"}, allowed.output


@pytest.mark.full
def test_a_new_gateway_whose_controller_makes_pods_needs_autoscaled(mlconform, lab, lab_with, api):
    lab_with("cluster", "traefik")
    istio = kube_object(
        "gateway.networking.k8s.io/v1",
        "GatewayClass",
        "istio",
        spec={"controllerName": "istio.io/gateway-controller"},
    )
    accepted = {"type": "Accepted", "status": "True", "reason": "Accepted", "message": ""}
    status = {"status": {"conditions": [accepted | {"lastTransitionTime": "2026-01-01T00:00:00Z"}]}}
    cluster = {"gateway": {"class_name": "istio"}}
    with existing(lab, istio, kube_object("v1", "ConfigMap", "cluster-autoscaler-status", "kube-system")):
        api.send("PATCH", "/apis/gateway.networking.k8s.io/v1/gatewayclasses/istio/status", status)
        ran = mlconform("run", "C60", target={"cluster": cluster})
        allowed = mlconform("doctor", "C60", target={"cluster": cluster | {"autoscaled": True}})
        podless = mlconform("doctor", "C60", target={})
    assert "cluster.autoscaled" in skip_of(ran, "C60")
    assert "A new Gateway may get pods" not in allowed.stdout + podless.stdout


@pytest.mark.full
def test_a_service_that_holds_an_accelerator_must_have_its_timer(mlconform, as_printed):
    with as_printed("C14", {}, without=["jobs"]) as cluster:
        ran = mlconform("run", "C14", target={"cluster": cluster})
    assert ran.verdicts == {"C14": "error"}, ran.output
    assert "jobs.batch" in ran.case("C14")["reason"]
