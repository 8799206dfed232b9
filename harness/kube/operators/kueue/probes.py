"""Reads Kueue's presence and its configuration."""

from functools import partial

import yaml

from harness.core.capabilities import Capability, Need, State, absent, present
from harness.core.errors import Missing
from harness.core.support.nested import dig
from harness.core.target.fields import parse_duration
from harness.kube.api.client import KubeError
from harness.kube.inspection import Controller, Inspection, Probe
from harness.kube.objects import Object
from harness.kube.operators.kueue.config import INTEGRATIONS, frameworks, pods_ready_block
from harness.kube.operators.kueue.facts import KueueFacts
from harness.kube.operators.kueue.keys import KueueKeys

CONTROLLER = Controller("Kueue", "ResourceFlavor", labelled=["kueue"])
USUAL_CONFIG_MAP = "kueue-manager-config"
_ACCEPT = "accept.mlconform.dev/"
_USUAL_NAMESPACES = ("kueue-system", "openshift-kueue-operator")


def configuration(inspection: Inspection) -> Object | None:
    """With the feature gates of its command line, and the findings that its ConfigMap accepts.

    Helm names the ConfigMap after the release.
    """
    deployment = inspection.controller_deployments.get(CONTROLLER.key)
    pod = dig(deployment, "spec", "template", "spec", default={})
    named = inspection.settings.of(KueueKeys).kueue.namespace
    mounted = [volume["configMap"]["name"] for volume in pod.get("volumes", []) if "configMap" in volume]
    places = [(dig(deployment, "metadata", "namespace"), name) for name in mounted]
    places += [(namespace, USUAL_CONFIG_MAP) for namespace in ([named] if named else _USUAL_NAMESPACES)]
    for namespace, name in places:
        found = inspection.get("ConfigMap", namespace, name)
        if text := dig(found, "data", "controller_manager_config.yaml"):
            config = dict(yaml.safe_load(text))
            annotations = dig(found, "metadata", "annotations", default={})
            if accepted := {key: why for key, why in annotations.items() if key.startswith(_ACCEPT)}:
                config["metadata"] = {"annotations": accepted}
            gates = _gates_on_command_line(dig(pod, "containers", 0, default={}))
            return config | ({"featureGates": (config.get("featureGates") or {}) | gates} if gates else {})
    return None


def configuration_if_readable(inspection: Inspection) -> Object | None:
    try:
        return inspection.once(configuration)
    except KubeError:
        return None


def _gates_on_command_line(container: Object) -> dict[str, bool]:
    line = " ".join([*container.get("command", []), *container.get("args", [])])
    words = line.replace("--feature-gates ", "--feature-gates=").split()
    lists = [word.partition("=")[2] for word in words if word.startswith("--feature-gates=")]
    pairs = [gate.partition("=") for gates in lists for gate in gates.split(",")]
    return {name: value.lower() == "true" for name, _, value in pairs}


def kueue(inspection: Inspection) -> Capability:
    """Kueue is installed, and is not seen to be dead."""
    return inspection.installed(Need.KUEUE, CONTROLLER, "ClusterQueue")


def own_queues(inspection: Inspection) -> Capability:
    """Cases may make queues of their own."""
    if inspection.settings.queues:
        evidence = "cluster.queues.training keeps the run in one existing queue, and this case makes queues of its own"
        remedy = "Drop cluster.queues to run it; `mlconform doctor --rbac` prints the role for that."
        return absent(Need.OWN_QUEUES, evidence, remedy, Missing.NOT_CONFIGURED)
    return present(Need.OWN_QUEUES, "Cases make queues of their own")


def kueue_config(inspection: Inspection, need: str = Need.KUEUE_CONFIG) -> Capability:
    """Kueue's configuration can be read."""
    if inspection.once(configuration) is None:
        remedy = "Set cluster.kueue.namespace to where Kueue runs."
        return absent(need, f"No ConfigMap {USUAL_CONFIG_MAP} was found", remedy, Missing.NOT_CONFIGURED)
    return present(need, "Kueue's configuration was read")


def pods_ready_timeout(inspection: Inspection) -> Capability:
    """Kueue evicts a job that does not become ready, soon enough to wait for, and blocks nobody meanwhile."""
    need = Need.PODS_READY_TIMEOUT
    if (config := inspection.once(configuration)) is None:
        return kueue_config(inspection, need)
    block = pods_ready_block(config, inspection.facts.versions.get("kueue"))
    if block is None:
        return absent(need, "Kueue's waitForPodsReady is off", "Turn it on in Kueue's configuration.")
    if block["blockAdmission"]:
        evidence = "With waitForPodsReady.blockAdmission, a job that cannot start would stall every queue"
        return absent(need, evidence, "Turn blockAdmission off to run this.", Missing.UNSAFE)
    seconds = float(parse_duration(block["timeout"]))
    longest = inspection.target.deadline("cluster.pods_ready")
    if seconds > longest.seconds:
        evidence = f"Kueue's PodsReady timeout of {block['timeout']} is longer than {longest}"
        return absent(need, evidence, "Raise that deadline to sit it out.", Missing.NOT_CONFIGURED)
    inspection.facts.of(KueueFacts).pods_ready_seconds = seconds
    return present(need, f"waitForPodsReady times out after {block['timeout']}")


def integration(framework: str, need: str, inspection: Inspection) -> Capability:
    if (found := kueue_config(inspection, need)).state is not State.PRESENT:
        on_trust = present(need, "Kueue's configuration is unread; the cases find out")
        return on_trust if inspection.has(Need.KUEUE) else found
    config = inspection.once(configuration)
    if framework not in frameworks(config or {}):
        evidence = f"Kueue's integrations.frameworks lacks {framework}"
        return absent(need, evidence, "Add it to Kueue's configuration.", Missing.UNSUPPORTED)
    return present(need, f"Kueue manages {framework}")


def integration_probes() -> dict[str, Probe]:
    probes: dict[str, Probe] = {}
    for framework, need in INTEGRATIONS.values():
        probes[need] = partial(integration, framework, need)
        probes[need].__doc__ = f"Kueue's `integrations.frameworks` has `{framework}`."
    return probes
