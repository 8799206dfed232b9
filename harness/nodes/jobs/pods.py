"""The pod that runs one job on one node."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from harness.core import paths
from harness.kube.case.run_scope import RunScope
from harness.kube.objects import Object
from harness.kube.pods.spec import Program, payload_files, pod_manifest
from harness.nodes.keys import FastNetwork, WholeNodes

_SOURCE_THEN_RUN = 'source "$0" && exec "$@"'
_GIB_A_DEVICE, _CORES_A_DEVICE = 6, 4


@dataclass(frozen=True)
class NodeJob:
    """`settings` is what the payload is told. `seconds` is how long it may take once all its pods run."""

    settings: Mapping[str, Any]
    seconds: float
    whole_nodes: WholeNodes | None = None  # None for a job on a volume, which takes no accelerator
    claim: str | None = None
    network: FastNetwork | None = None
    env: Mapping[str, str] = field(default_factory=dict)


def payload_sources(scope: RunScope) -> dict[str, str]:
    """`fixtures/payloads/nodes`, under any files of the same names in the target's `extensions`."""
    own = scope.run.target.extensions
    folders = [folder / "payloads" / "nodes" for folder in (paths.FIXTURES, *([own] if own else []))]
    return payload_files(scope, "driver") | {
        file.name: file.read_text(encoding="utf-8-sig").replace("\nfrom ..", "\nfrom .")
        for folder in folders
        for file in sorted(folder.glob("*.py"))
    }


def _join_network(pod: Object, network: FastNetwork) -> None:
    spec, container = pod["spec"], pod["spec"]["containers"][0]
    if network.annotations:
        pod["metadata"].setdefault("annotations", {}).update(network.annotations)
    for side in ("requests", "limits"):
        container["resources"][side] |= network.resources
    for number, (folder, mounted) in enumerate(network.host_paths.items()):
        spec["volumes"].append({"name": f"host-{number}", "hostPath": {"path": folder, "type": "Directory"}})
        container["volumeMounts"].append({"name": f"host-{number}", "mountPath": mounted, "readOnly": True})
    if network.capabilities:
        # Kubernetes gives no ambient capabilities, so only root keeps one that is added.
        spec["securityContext"] |= {"runAsNonRoot": False, "runAsUser": 0}
        container["securityContext"]["capabilities"]["add"] = network.capabilities
    if network.env_script:
        container["command"] = ["bash", "-c", _SOURCE_THEN_RUN, network.env_script, *container["command"]]


def node_pod(
    scope: RunScope, name: str, node: str, job: NodeJob, accelerators: int, payload: str, **told: Any
) -> Object:
    """It goes through the scheduler, which holds it back while the node is busy. `told` joins the settings."""
    argument, env = json.dumps({**job.settings, **told}), {"NODE_NAME": node}
    if not (nodes := job.whole_nodes):
        sized = {"resources": {"limits": {"cpu": "4", "memory": "2Gi"}}}
        program = Program("main", [argument], env, claim=job.claim, node=node, container=sized)
        return pod_manifest(scope, name, program, payload, {})
    devices = max(1, accelerators)
    limits = {"cpu": str(_CORES_A_DEVICE * devices), "memory": f"{_GIB_A_DEVICE * devices}Gi"}
    program = Program(
        "main",
        [argument],
        env={**env, **job.env, **nodes.env, **(job.network.env if job.network else {})},
        accelerator={next(iter(scope.settings.accelerator.resources)): str(accelerators)},
        torch=True,
        image=nodes.image,
        node=node,
        container={"resources": {"limits": limits}},
    )
    pod = pod_manifest(scope, name, program, payload, {})
    # NCCL outgrows the 64 MiB of shared memory that a pod has by default.
    pod["spec"]["volumes"].append({"name": "shared-memory", "emptyDir": {"medium": "Memory"}})
    pod["spec"]["containers"][0]["volumeMounts"].append({"name": "shared-memory", "mountPath": "/dev/shm"})
    if job.network:
        _join_network(pod, job.network)
    return pod
