"""Without `autoscaled`, no pod of a run brings a node."""

import threading
from contextlib import ExitStack, contextmanager, nullcontext
from decimal import Decimal

import pytest
import yaml

from harness.core.support.nested import dig
from harness.kube.inventory.amounts import amount_of
from harness.kube.objects import name_of
from harness.lab.cluster.api import kube_object
from harness.lab.faults.tools import existing, path_to, refusing, until
from tests.kube.helpers import QUICK, foreign_pod, wait_running
from tests.unit.kube.test_existing_nodes import DELAY, POD, REQUIRED, fits, guarded

CLAIMS = "/apis/karpenter.sh/v1/nodeclaims"
# The lab's pool is tainted, and a real one would take these pods as they are.
ON_THE_POOL = {"tolerations": [{"key": "lab.mlconform.dev/simulated", "operator": "Exists"}]}
IMPATIENT = {"timeouts": {"cluster": {"free_accelerator": 20, "provision": 20, "start": 20}}}


def with_karpenter(test):
    return pytest.mark.full(pytest.mark.lab(pytest.mark.usefixtures("karpenter")(test)))


@pytest.fixture
def karpenter(lab_with):
    lab_with("cluster", "karpenter")


@contextmanager
def full(lab, api):
    """Somebody else's pods take all the CPU that is left."""
    fillers = []
    for node in api.items("/api/v1/nodes"):
        there = api.items("/api/v1/pods", fieldSelector=f"spec.nodeName={name_of(node)},status.phase=Running")
        asked = (
            dig(one, "resources", "requests", "cpu", default=0)
            for pod in there
            for one in pod["spec"]["containers"]
        )
        left = amount_of(node["status"]["allocatable"]["cpu"]) - sum(map(amount_of, asked), Decimal())
        fillers.append(pod := foreign_pod(lab, f"fills-{name_of(node)}"))
        pod["spec"]["nodeName"] = name_of(node)
        pod["spec"]["containers"][0]["resources"] = {"requests": {"cpu": str(left)}}
    with existing(lab, *fillers):
        for pod in fillers:
            wait_running(api, pod)
        yield


@contextmanager
def nodes_bought(api):
    bought, ended = set(), threading.Event()

    def look():
        while not ended.wait(0.2):
            bought.update(map(name_of, api.items(CLAIMS)))

    (looking := threading.Thread(target=look)).start()
    try:
        yield bought
    finally:
        ended.set()
        looking.join()
        until("the new nodes to go", lambda: not list(api.items(CLAIMS)), 180)


@with_karpenter
@pytest.mark.parametrize("site", [None, "locked"])
def test_on_a_full_cluster_a_node_is_bought_only_with_autoscaled(mlconform, lab, api, site):
    with lab.site(site) if site else nullcontext(), full(lab, api):
        with nodes_bought(api) as unasked:
            ran = mlconform("run", "C2", "C7", "-n", "2", target=IMPATIENT | {"cluster": ON_THE_POOL})
        with nodes_bought(api) as asked:
            mlconform("run", "C2", target=IMPATIENT | {"cluster": ON_THE_POOL | {"autoscaled": True}})
    assert unasked == set()
    assert [case["reason_code"] for case in ran.report["cases"]] == ["no_capacity"] * 2, ran.output
    assert "Insufficient cpu" in ran.case("C2")["reason"]
    assert len(asked) == 1


@with_karpenter
def test_every_pod_that_a_run_or_its_operators_make_is_kept_to_existing_nodes(mlconform, lab):
    terms = f"object.spec.?affinity.?nodeAffinity.?{REQUIRED}.?nodeSelectorTerms.orValue([{{}}])"
    kept = (
        f"'{DELAY}' in object.metadata.?annotations.orValue({{}}) && {terms}.all(term, "
        "term.?matchExpressions.orValue([]).exists(rule, rule.key.startsWith('karpenter.sh/')))"
    )
    storage = {"requests": {"storage": "1Gi"}}
    spec = {"accessModes": ["ReadWriteMany"], "storageClassName": "lab-rwx", "resources": storage}
    # A lent claim brings the pod that removes the run's folder, and a patch cannot take the rule away.
    cluster = QUICK["cluster"] | {"claim": "lent", "patches": {"Pod": {"spec": {"affinity": None}}}}
    with (
        existing(lab, kube_object("v1", "PersistentVolumeClaim", "lent", "default", spec=spec)),
        refusing(lab, "", "pods", f"!({kept})", "CREATE"),
    ):
        ran = mlconform("run", "C2", "C5", "C12", "C21", "C22", "-n", "3", target={"cluster": cluster})
        unguarded = mlconform("run", "C2", target={"cluster": QUICK["cluster"] | {"autoscaled": True}})
    assert ran.code == 0, ran.output
    assert set(ran.verdicts.values()) == {"pass"}, ran.output
    assert "a policy of this site forbids it" in unguarded.case("C2")["reason"]


@with_karpenter
def test_a_pod_takes_a_node_that_karpenter_has_and_gets_no_new_one_when_that_goes(lab, api):
    spec = POD | ON_THE_POOL | {"nodeSelector": {"karpenter.sh/nodepool": "simulated"}}
    theirs, ours = (kube_object("v1", "Pod", name, "default", spec=spec) for name in ("theirs", "ours"))

    def placed(pod):
        until("the pod to be placed", lambda: dig(api.get(path_to(pod)), "spec", "nodeName"))

    with nodes_bought(api) as bought, ExitStack() as later:
        with existing(lab, theirs):
            placed(theirs)
            later.enter_context(existing(lab, guarded(ours)))
            placed(ours)
        [claim] = api.items(CLAIMS)
        api.send("DELETE", f"{CLAIMS}/{name_of(claim)}")
        until("the node to go", lambda: not api.get(f"{CLAIMS}/{name_of(claim)}"), 180)
    assert bought == {name_of(claim)}


@with_karpenter
def test_c62_alone_may_bring_a_node_by_its_own_key(mlconform):
    assert mlconform("run", "C62", target=QUICK).verdicts == {"C62": "pass"}
    previewed = [each for each in yaml.safe_load_all(mlconform("preview", "C7", target=QUICK).stdout) if each]
    assert not fits(previewed[-1]["spec"], {"karpenter.sh/nodepool": "simulated"})
