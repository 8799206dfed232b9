"""The rules' own schema, held to the CRDs that each release of Kueue ships."""

import pytest

from harness.kube.inventory.objects import KubeObject
from harness.kube.inventory.schema import AMOUNT, ANYTHING, COUNT, FLAG, INTEGER, TEXT, OneOf
from harness.kube.inventory.versions import release_numbers
from harness.lab.stacks import build
from harness.lab.stacks.releases import CURRENT, RELEASES
from harness.queues.model import kinds
from harness.queues.model.releases import JUDGED
from harness.queues.rules.manifests import POD_FIELDS

STACKS = [pytest.param(name, marks=() if name == CURRENT else pytest.mark.full) for name in RELEASES]
TYPES = {TEXT: "string", COUNT: "integer", INTEGER: "integer", FLAG: "boolean"}
# The server takes these without it, but a LocalQueue that leads nowhere is of no use.
REQUIRED_ONLY_HERE = {"LocalQueue.metadata", "LocalQueue.spec", "LocalQueue.spec.clusterQueue"}


def differences(ours, real, path):
    if ours == ANYTHING:
        return
    if isinstance(ours, list):
        yield from differences(ours[0], real["items"], path)
    elif isinstance(ours, dict) and "*" in ours:
        yield from differences(ours["*"], real["additionalProperties"], path)
    elif isinstance(ours, dict):
        fields = {key.rstrip("!"): inner for key, inner in ours.items()}
        yield from (
            f"{path}.{name} is on one side only" for name in fields.keys() ^ real["properties"].keys()
        )
        for name in fields.keys() & real["properties"].keys():
            here = f"{path}.{name}"
            if (
                f"{name}!" in ours
                and name not in (*real.get("required", ()), "metadata")
                and here not in REQUIRED_ONLY_HERE
            ):
                yield f"{here} is not required"
            yield from differences(fields[name], real["properties"][name], here)
    elif set(ours if isinstance(ours, OneOf) else ()) != set(real.get("enum", ())):
        yield f"{path} has the choices {real.get('enum')}"
    elif ours == AMOUNT:
        yield from [] if real.get("x-kubernetes-int-or-string") else [f"{path} is no quantity"]
    elif real["type"] != TYPES[TEXT if isinstance(ours, OneOf) else ours]:
        yield f"{path} is of the type {real['type']}"


def schemas(stack):
    crds = (
        one
        for one in build.shipped_objects(stack, "kueue", print)
        if one["kind"] == "CustomResourceDefinition"
    )
    return {
        (crd["spec"]["names"]["kind"], version["name"]): version["schema"]["openAPIV3Schema"]
        for crd in crds
        for version in crd["spec"]["versions"]
    }


@pytest.mark.parametrize("stack", STACKS)
def test_fields_types_and_choices_are_those_of_the_crds(stack):
    kueue, real = release_numbers(build.versions(stack)["kueue"]), schemas(stack)
    compared = [
        (kind, version)
        for kind in (*kinds.SETUP_KINDS, kinds.WORKLOAD)
        for name, version in real
        if name == kind.name
    ]
    assert len(compared) >= 8
    for kind, version in compared:
        ours = kinds.schema_of(KubeObject(kind, {"apiVersion": f"{kind.group}/{version}"}), kueue)
        theirs = real[kind.name, version]
        theirs = theirs | {"properties": {"status": {}} | theirs["properties"]}
        assert list(differences(ours, theirs, kind.name)) == [], version
    pod_sets = real["Workload", "v1beta1"]["properties"]["spec"]["properties"]["podSets"]
    assert pod_sets["maxItems"] == kinds.most_pod_sets(kueue)


def test_the_fields_of_a_pod_are_those_of_the_newest_crd():
    pod_sets = schemas(CURRENT)["Workload", "v1beta2"]["properties"]["spec"]["properties"]["podSets"]
    real = pod_sets["items"]["properties"]["template"]["properties"]["spec"]
    assert list(differences(POD_FIELDS, real, "pod")) == []


def test_the_releases_that_are_judged_are_the_labs():
    pinned = [build.versions(stack) for stack in RELEASES]
    theirs = {(release_numbers(one["kueue"]), release_numbers(one["trainer"])[:2]) for one in pinned}
    assert {(one.kueue, one.trainer) for one in JUDGED} == theirs
