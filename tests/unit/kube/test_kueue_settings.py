"""What follows from Kueue's release and configuration."""

import pytest

from harness.core.target.cluster import ClusterSection
from harness.kube.api import discovery
from harness.kube.operator import operators
from harness.kube.operators.kueue.blockers import mismatch
from harness.kube.operators.kueue.config import (
    charged,
    frameworks,
    mapped_names,
    maps_extended_resources,
    pods_ready_block,
    refuses_claims,
)
from harness.kube.operators.kueue.facts import KueueFacts
from harness.kube.operators.kueue.quota import per_accelerator, plentiful


@pytest.mark.parametrize(
    ("served", "chosen"), [(["v1beta1"], "v1beta1"), (["v1beta1", "v1beta2"], "v1beta2"), (["v2"], None)]
)
def test_kueues_version_follows_what_is_served(served, chosen):
    (kueue,) = (one.speaks(ClusterSection(context="c")) for one in operators() if "kueue" in one.probes)
    assert discovery.choose_versions({"kueue.x-k8s.io": served}, kueue).get("kueue.x-k8s.io") == chosen


@pytest.mark.parametrize(
    ("config", "release", "block"),
    [
        ({"apiVersion": "v1beta1", "waitForPodsReady": {"timeout": "1m"}}, "0.14.0", None),
        ({"apiVersion": "v1beta1", "waitForPodsReady": {"enable": True}}, "0.14.0", ("5m", True)),
        ({"apiVersion": "v1beta2", "waitForPodsReady": {"timeout": "1m"}}, "0.17.0", ("1m", False)),
        ({"apiVersion": "v1beta1"}, "0.19.2", None),
        ({"apiVersion": "v1beta2"}, "0.18.3", None),
        ({"apiVersion": "v1beta2"}, "0.19.0", ("30m", False)),
        ({"apiVersion": "v1beta2", "featureGates": {"DisableWaitForPodsReady": True}}, "0.19.0", None),
        ({"apiVersion": "v1beta2", "waitForPodsReady": {"timeout": "8760h0m0s"}}, "0.17.0", None),
    ],
)
def test_wait_for_pods_ready_across_releases(config, release, block):
    found = pods_ready_block(config, release)
    assert (found and (found["timeout"], found["blockAdmission"])) == block


def test_the_integrations_that_are_on_include_the_implied_and_the_external():
    listed = {"frameworks": ["deployment"], "externalFrameworks": ["Flock.v1.acme.example"]}
    assert frameworks({"integrations": listed}) == {"deployment", "pod", "Flock.v1.acme.example"}


def test_quota_follows_kueues_transformations():
    rule = {"input": "gpumem", "strategy": "Replace", "multiplyBy": "gpu", "outputs": {"total-gpumem": "1"}}
    assert charged({"gpu": "2", "gpumem": "1k"}, {"resources": {"transformations": [rule]}}) == {
        "gpu": 2,
        "total-gpumem": 2000,
    }


@pytest.mark.parametrize(
    ("release", "kept"), [("0.17.8", 20), ("0.18.6", 10), ("0.19.0", 20), ("0.19.1", 10), (None, 10)]
)
def test_only_older_releases_multiply_an_input_that_they_retain(release, kept):
    rule = {"input": "gpumem", "strategy": "Retain", "multiplyBy": "gpu", "outputs": {"total": "1"}}
    found = charged({"gpu": "2", "gpumem": "10"}, {"resources": {"transformations": [rule]}}, release)
    assert found == {"gpu": 2, "gpumem": kept, "total": 20}


@pytest.mark.parametrize(("release", "credits"), [("0.14.8", 10), ("0.17.8", 1)])
def test_the_oldest_release_rounds_an_input_up(release, credits):
    config = {"resources": {"transformations": [{"input": "cpu", "outputs": {"credits": "10"}}]}}
    assert charged({"cpu": "100m"}, config, release)["credits"] == credits


@pytest.mark.parametrize(
    ("release", "gates", "refused"),
    [
        ("0.17.8", {}, False),
        ("0.17.8", {"DynamicResourceAllocation": True}, True),
        ("0.19.2", {}, True),
        ("0.19.2", {"KueueDRAIntegration": False}, True),
        ("0.19.2", {"KueueDRAIntegration": False, "KueueDRARejectWorkloadsWhenDRADisabled": False}, False),
    ],
)
def test_which_releases_refuse_a_pod_that_names_a_claim(release, gates, refused):
    assert refuses_claims({"featureGates": gates}, release) is refused


def test_an_accelerator_that_a_mapped_device_class_backs_is_charged_under_the_mapped_name():
    config = {"resources": {"deviceClassMappings": [{"name": "whole-gpus", "deviceClassNames": ["newer"]}]}}
    classes = [
        {"metadata": {"name": name, "creationTimestamp": made}, "spec": {"extendedResourceName": "a.io/gpu"}}
        for name, made in (("newer", "2026-02-01T00:00:00Z"), ("older", "2026-01-01T00:00:00Z"))
    ]
    assert maps_extended_resources(config, "0.19.2")
    assert not maps_extended_resources(config, "0.18.3")
    kueue = KueueFacts(config, "0.19.2", mapped_names(config, classes))
    assert per_accelerator({"a.io/gpu": "1"}, kueue) == {"whole-gpus": 1}


def test_a_queue_covers_what_cpu_and_memory_are_transformed_into():
    rule = {"input": "cpu", "strategy": "Replace", "outputs": {"example.com/credits": "2"}}
    kueue, unit = KueueFacts({"resources": {"transformations": [rule]}}), {"nvidia.com/gpu": "1"}
    scarce = per_accelerator(unit, kueue)
    assert scarce == {"nvidia.com/gpu": 1}
    assert plentiful(unit, scarce, kueue)["example.com/credits"] == "2000"


def test_an_accelerator_that_is_added_up_with_the_cpu_is_still_scarce():
    rules = [{"input": name, "strategy": "Replace", "outputs": {"credits": "10"}} for name in ("cpu", "gpu")]
    assert per_accelerator({"gpu": "1"}, KueueFacts({"resources": {"transformations": rules}})) == {
        "credits": 11
    }


def test_an_excluded_resource_is_dropped_before_it_can_be_transformed():
    rule = {"input": "example.com/gpu", "outputs": {"credits": "1"}}
    config = {"resources": {"excludeResourcePrefixes": ["example.com"], "transformations": [rule]}}
    assert charged({"example.com/gpu": "1", "cpu": "1"}, config) == {"cpu": 1}


@pytest.mark.parametrize(
    ("kueue", "trainer", "field", "fits"),
    [
        ("0.14.4", "2.0.1", "podSpecOverrides", True),
        ("0.14.5", "2.0.1", "podSpecOverrides", False),
        ("0.14.5", "2.1.0", "podTemplateOverrides", True),
        ("0.17.0", "2.1.0", "podTemplateOverrides", False),
        ("0.19.2", "2.2.0", "runtimePatches", True),
        ("0.20.0", "2.2.0", "runtimePatches", False),
        ("0.20.0", "2.3.0", "runtimePatches", True),
        (None, None, "runtimePatches", True),
    ],
)
def test_which_kueue_works_with_which_trainer(kueue, trainer, field, fits):
    assert (mismatch(kueue, trainer, field) is None) == fits
