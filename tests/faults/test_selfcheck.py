import json

import pytest

from harness.core import paths
from harness.core.cases.catalog import load_catalog
from harness.lab.cluster.api import kube_object, path_to, until
from harness.lab.cluster.namespaces import removed_promptly
from harness.lab.faults.registry import Fault, find_fault
from harness.lab.faults.tools import add, admission, existing, lab_api
from harness.lab.selfcheck import try_fault

CATALOG = load_catalog([paths.CASES])
CANNOT_PASS_IN_THE_LAB = {"C1", "C16", "C17", "C65", "C68"}
# Two areas take more nodes, which their own tests have. C29's faults are in tests/check.
CASES = [spec for spec in CATALOG if spec.area not in ("nodes", "placement") and not spec.alone]
# An area each, but `queueing` takes as long as all the others, so its cases come last, one by one.
BATCHES = [
    *dict.fromkeys(spec.area for spec in reversed(CASES) if spec.area != "queueing"),
    *(spec.id for spec in CASES if spec.area == "queueing"),
]


@pytest.mark.full
@pytest.mark.long
@pytest.mark.lab
@pytest.mark.parametrize("batch", BATCHES)
def test_every_fault_is_caught(mlconform, batch):
    ran = mlconform("selfcheck", batch, "--json")
    trials = json.loads(ran.stdout)
    others = [trial for trial in trials if trial["outcome"] not in ("passed", "caught", "exempt")]
    assert [
        trial
        for trial in others
        if (trial["outcome"], trial["case"] in CANNOT_PASS_IN_THE_LAB) != ("unproven", True)
    ] == []
    assert {trial["case"] for trial in trials if trial["fault"]} == {
        spec.id for spec in CASES if batch in (spec.id, spec.area)
    }
    assert ran.code == 0, ran.output


@pytest.mark.lab
def test_selfcheck_tells_caught_from_unproven(mlconform):
    ran = mlconform("selfcheck", "C1", "C5", "--fault", "no-device", "--fault", "image-rewritten", "--json")
    outcomes = [
        (trial["case"], trial["outcome"])
        for trial in json.loads(ran.stdout)
        if trial["fault"] or trial["seconds"]
    ]
    assert outcomes == [("C1", "unproven"), ("C1", "unproven"), ("C5", "passed"), ("C5", "caught")]
    assert ran.code == 0, ran.output


@pytest.mark.lab
@pytest.mark.full
@pytest.mark.parametrize(("ci", "code"), [("true", 3), (None, 0)])
def test_a_selfcheck_that_proves_nothing_is_no_green_gate(mlconform, ci, code):
    ran = mlconform("selfcheck", "C1", env={"CI": ci})
    assert "Nothing was tested" in ran.stderr
    assert ran.code == code, ran.output


@pytest.mark.lab
def test_a_failure_at_another_step_does_not_count(lab, tmp_path):
    real = find_fault("C25", "quota-beyond-nodes")
    elsewhere = Fault("C25", real.name, "A PodsReady timeout is in force", real.about, real.inject)
    assert try_fault(lab, elsewhere, tmp_path).outcome == "missed"


@pytest.mark.lab
def test_a_namespace_is_removed_early_only_once_all_in_it_has_gone(lab):
    api = lab_api(lab)
    namespace = kube_object("v1", "Namespace", "lab-test-held")
    namespace["metadata"]["labels"] = {"prompt": "yes"}
    plain, held = (kube_object("v1", "ConfigMap", name, "lab-test-held") for name in ("plain", "held"))
    held["metadata"]["finalizers"] = ["example.com/hold"]
    for body in (namespace, plain, held):
        api.create(body)
    with removed_promptly(api, "prompt"):
        api.delete(path_to(namespace))
        until("the plain one to go", lambda: not api.find(path_to(plain)))
    try:
        assert api.find(path_to(namespace))
    finally:
        api.patch(path_to(held), {"metadata": {"finalizers": None}})
    with removed_promptly(api, "prompt"):
        until("the namespace to go", lambda: not api.find(path_to(namespace)))


@pytest.mark.lab
@pytest.mark.parametrize("scope", ["Cluster", "Namespaced"])
def test_a_fault_is_in_force_on_a_kind_that_has_only_just_come(lab, scope):
    api, group = lab_api(lab), f"{scope.lower()}.example.com"
    schema = {"openAPIV3Schema": {"type": "object", "properties": {"size": {"type": "integer"}}}}
    spec = {
        "group": group,
        "scope": scope,
        "names": {"kind": "Widget", "plural": "widgets"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    crd = kube_object("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"widgets.{group}", spec=spec)
    widget = kube_object(f"{group}/v1", "Widget", "first", "default" if scope == "Namespaced" else None)
    widget["metadata"]["labels"] = {"mlconform.dev/run": "any"}
    with existing(lab, crd), admission(lab, group, "widgets", add("/size", 3)):
        assert api.create(widget)["size"] == 3
