"""What the harness assumes of each release of Kueue, against the program itself."""

import json
import subprocess

import pytest
import yaml

from harness.core.errors import Inconclusive
from harness.core.target.fields import parse_duration
from harness.kube.operators.kueue.config import pods_ready_block
from harness.lab.cluster.api import kube_object
from harness.lab.components.kueue.configuration import configuration
from harness.lab.faults.tools import existing, kueue_configured, lab_api, path_to
from harness.lab.stacks import build
from harness.lab.stacks.releases import CURRENT, RELEASES

STACKS = [pytest.param(stack, marks=[] if stack == CURRENT else [pytest.mark.full]) for stack in RELEASES]
WRITTEN = {
    "v1beta1": [None, {}, {"enable": False}, {"enable": True}, {"enable": True, "blockAdmission": None}],
    "v1beta2": [None, {"timeout": "90s"}, {"timeout": "90s", "blockAdmission": True}],
}
ONLY_FROM_0_19 = [{}, {"timeout": "0s"}, {"blockAdmission": True}]


def loaded_by_kueue(stack, config, folder):
    """Kueue logs its configuration with the defaults filled in, and then ends for want of a cluster."""
    (folder / "config.json").write_text(json.dumps(config | {"internalCertManagement": {"enable": False}}))
    (folder / "empty").touch()
    argv = [build.build(stack, print, ["kueue"]) / "bin" / "kueue", "--config=config.json"]
    env = {"HOME": str(folder), "KUBECONFIG": "empty"}
    log = subprocess.run(argv, cwd=folder, env=env, capture_output=True, text=True, timeout=60).stderr
    assert '"Initializing"' in log, log
    return yaml.safe_load(json.loads(log.splitlines()[0])["config"])


def essence(block):
    return block and (parse_duration(block["timeout"]), block["blockAdmission"])


@pytest.mark.parametrize("stack", STACKS)
def test_wait_for_pods_ready_is_read_as_kueue_reads_it(stack, tmp_path):
    written = [(api, block) for api in {"v1beta1", RELEASES[stack].kueue_api} for block in WRITTEN[api]]
    written += [("v1beta2", block) for block in ONLY_FROM_0_19 if stack == CURRENT]
    for api, block in written:
        config = {"apiVersion": f"config.kueue.x-k8s.io/{api}", "kind": "Configuration"}
        config |= {} if block is None else {"waitForPodsReady": block}
        real = loaded_by_kueue(stack, config, tmp_path).get("waitForPodsReady")
        is_on = real and (RELEASES[stack].kueue_api == "v1beta2" or real.get("enable"))
        ours = pods_ready_block(config, build.versions(stack)["kueue"])
        assert essence(ours) == essence(real if is_on else None), config


@pytest.mark.parametrize("stack", STACKS)
def test_one_patch_configures_every_release(stack, tmp_path):
    fair = {"kind": "Configuration", "fairSharing": {"preemptionStrategies": ["LessThanInitialShare"]}}
    real = loaded_by_kueue(stack, configuration(fair, RELEASES[stack].kueue_api), tmp_path)
    assert essence(real["waitForPodsReady"]) == (45, False)
    assert all(real[key].get("enable", True) for key in ("waitForPodsReady", "fairSharing"))


@pytest.mark.full
def test_every_kind_that_kueue_integrates_has_one_crd():
    kinds = build.integrated_kinds(CURRENT)
    crds = build.job_crds(CURRENT, kinds, print)
    found = [crd["spec"]["names"]["kind"] for crd in crds]
    assert sorted(found) == sorted([*kinds, "TrainingRuntime", "ClusterTrainingRuntime"])
    assert [version["name"] for version in crds[found.index("MPIJob")]["spec"]["versions"]] == ["v2beta1"]


@pytest.mark.full
@pytest.mark.lab
def test_the_default_of_wait_for_pods_ready_blocks_no_case_and_is_too_long_for_c18(mlconform, lab):
    with kueue_configured(lab, {"waitForPodsReady": None}):
        ran = mlconform("run", "C8", "C18", target={})
    assert ran.verdicts == {"C8": "pass", "C18": "skip"}, ran.output
    assert "timeout of 30m" in ran.case("C18")["reason"]


@pytest.mark.full
@pytest.mark.lab
def test_quota_holds_for_an_accelerator_that_kueue_counts_under_a_mapped_name(mlconform, lab):
    backing = kube_object(
        "resource.k8s.io/v1", "DeviceClass", "gpus", spec={"extendedResourceName": "nvidia.com/gpu"}
    )
    mapping = {"name": "example.com/whole-gpus", "deviceClassNames": ["gpus"]}
    # Only the API server has the gate, so the scheduler goes on counting the nodes' accelerators.
    lab.control(
        "cluster", "restart", name="apiserver", extra_args=["--feature-gates=DRAExtendedResource=true"]
    )
    try:
        with existing(lab, backing), kueue_configured(lab, {"resources": {"deviceClassMappings": [mapping]}}):
            assert lab_api(lab).get(path_to(backing))["spec"] == backing["spec"]
            ran = mlconform("run", "C9", target={})
    finally:
        lab.control("cluster", "restart", name="apiserver")
    assert ran.verdicts == {"C9": "pass"}, ran.output


@pytest.mark.full
def test_the_catalog_passes_on_the_oldest_stack_which_has_no_sites(mlconform, own_lab):
    with own_lab.use(["cluster"], stack="oldest") as target:
        ran = mlconform("run", "C2-C19", "C21-C27", "--target", target, "-n", "auto")
        with pytest.raises(Inconclusive, match="lacks on the oldest stack"), own_lab.site("minimal"):
            pass
    assert ran.report["target"]["versions"]["kueue"] == build.versions("oldest")["kueue"]
    assert {case: verdict for case, verdict in ran.verdicts.items() if verdict != "pass"} == {"C16": "known"}
    assert ran.code == 0, ran.output
