"""What Kueue refuses in its Configuration. It then does not start, and nothing is admitted."""

from collections.abc import Iterator
from functools import partial

from harness.core.support.documents import closest, nearest
from harness.kube.inventory.objects import KubeObject
from harness.kube.inventory.placement import meets, requirements_of
from harness.kube.inventory.versions import Version
from harness.queues.findings import Finding, failure, unchecked
from harness.queues.model.configuration import GATES_RENAMED
from harness.queues.model.management import frameworks_of
from harness.queues.model.setup import NAME_LABEL, QueueSetup
from harness.queues.rule_ids import RuleId

_TOP = (
    "apiVersion kind namespace webhook leaderElection metrics health pprofBindAddress controller "
    "manageJobsWithoutQueueName managedJobsNamespaceSelector internalCertManagement waitForPodsReady clientConnection "
    "integrations multiKueue fairSharing admissionFairSharing resources featureGates objectRetentionPolicies"
)


def _fields(obj: KubeObject, kueue: Version) -> dict[tuple[str, ...], list[str]]:
    """Those of the blocks that decide admission."""
    old = obj.version == "v1beta1"
    known = {
        (): f"{_TOP} {'tls' * (kueue >= (0, 17))} {'queueVisibility' if old else 'visibilityServer'}",
        ("waitForPodsReady",): f"timeout blockAdmission requeuingStrategy recoveryTimeout {'enable' * old}",
        ("fairSharing",): f"preemptionStrategies {'enable' * old}",
        ("integrations",): f"frameworks externalFrameworks labelKeysToCopy {'podOptions' * old}",
        ("resources",): "excludeResourcePrefixes transformations deviceClassMappings"
        + " quotaCheckStrategy" * (kueue >= (0, 18) and not old),
    }
    return {key: names.split() for key, names in known.items()}


def refused(setup: QueueSetup) -> Iterator[Finding]:
    if (obj := setup.settings.obj) is None:
        return
    kueue, wont = setup.release.kueue, f"Kueue {setup.release.minor} does not start with it"
    found = partial(failure, rule=RuleId.BAD_CONFIGURATION, stops=(obj,))
    if obj.version == "v1beta2" and kueue < (0, 15):
        yield found(
            obj.at("apiVersion"),
            f"{wont}, since it reads only v1beta1.",
            f"Set it to {obj.kind.group}/v1beta1.",
        )
        return
    for block, known in _fields(obj, kueue).items():
        # The annotations of its ConfigMap are kept under `metadata`.
        for name in (
            name for name in obj.get(*block, default={}) if name not in (*known, "metadata", "status")
        ):
            meant, ref = closest(name, known, 0.8), obj.at(*block, name)
            if meant or setup.release_is_exact:
                yield found(
                    ref,
                    f"{wont}: {obj.version} has no {name} here.",
                    f"Write {meant}." if meant else "Remove it.",
                )
            else:
                yield unchecked(
                    f"The setting {name}",
                    "It is newer than the Kueue that these rules follow, or unknown.",
                    ref,
                )
    for ref in obj.at("integrations", "frameworks").each():
        meant = closest(ref.value, frameworks_of(kueue), 0.6)
        if ref.value != meant and (setup.release_is_exact or closest(ref.value, frameworks_of(kueue), 0.9)):
            fix = nearest(ref.value, frameworks_of(kueue) - set(setup.settings.frameworks), "Remove it.")
            yield found(ref, f"{wont}: it has no such integration.", fix, "Unsupported value")
    for name, renamed in GATES_RENAMED.items() if kueue >= (0, 19) else ():
        if (ref := obj.at("featureGates", name)).value is not None:
            yield found(ref, f"{wont}: it has no such gate.", f"Remove it, since {renamed} is on by default.")
    strategies = obj.at("fairSharing", "preemptionStrategies")
    if obj.version == "v1beta2" and obj.get("fairSharing") is not None and not strategies.value:
        fix = "Set it to [LessThanOrEqualToFinalShare, LessThanInitialShare]."
        yield found(strategies, f"{wont}: fair sharing needs its strategies.", fix, "must be specified")
    own = ("kube-system", obj.get("namespace", default="kueue-system"))
    for namespace in [name for name in own if _selects_by_name(setup, name)][:1]:
        fix = f"Leave out {' and '.join(own)}, with a NotIn on kubernetes.io/metadata.name."
        yield found(
            obj.at("managedJobsNamespaceSelector"),
            f"{wont}: it selects {namespace}.",
            fix,
            "should not match",
        )


def _selects_by_name(setup: QueueSetup, namespace: str) -> bool:
    """Kueue tries its selector on a namespace that has no other label."""
    return all(
        meets({NAME_LABEL: namespace}, one) for one in requirements_of(setup.settings.managed_namespaces)
    )
