"""The private Kueue's Configuration: the user's settings that decide admission, and no others."""

import re
from collections.abc import Collection

from harness.core.support.nested import dig, merged
from harness.kube.inventory.versions import release_numbers
from harness.kube.objects import Object
from harness.kube.operators.kueue.names import GROUP
from harness.queues.plane.programs import INTEGRATIONS, Programs

# Not `waitForPodsReady`, since no pod runs, and not `multiKueue`, which names programs to run.
_TAKEN = (
    *("apiVersion", "integrations", "manageJobsWithoutQueueName", "managedJobsNamespaceSelector"),
    *("resources", "fairSharing", "admissionFairSharing"),
)
_GATES_LEFT_OUT = ("MultiKueue", "SchedulerLibrary", "DisableWaitForPodsReady")
_CONCURRENT = (
    "Job.batch",
    "Pod",
    *(f"{kind}.{GROUP}" for kind in ("Workload", "ClusterQueue", "LocalQueue")),
)


def taken_from(written: Object) -> Object:
    gates = dig(written, "featureGates", default={})
    kept = {name: on for name, on in gates.items() if not name.startswith(_GATES_LEFT_OUT)}
    return {key: written[key] for key in _TAKEN if written.get(key) is not None} | {"featureGates": kept}


def start_kueue(programs: Programs, written: Object, kinds: Collection[str]) -> tuple[bool, list[str]]:
    """Whether it runs, and its words on what it refused. It runs without a feature gate that it refuses.

    With no Configuration it manages these kinds of job.
    """
    settings, refusals = taken_from(written) if written else _assumed(programs, kinds), []
    own = {
        "controller": {"groupKindConcurrency": dict.fromkeys(_CONCURRENT, 5)},
        "featureGates": {
            "DisableWaitForPodsReady": release_numbers(programs.kueue_version) >= (0, 19) or None
        },
    }
    while words := programs.start_kueue(merged(settings, own)):
        refusals.append(re.sub(r"featureGates: Invalid value: .*?\}: ", "", words))
        gates = settings["featureGates"]
        if not (named := gates.keys() & set(re.findall(r"\w+", refusals[-1]))):
            return False, refusals
        settings["featureGates"] = {name: on for name, on in gates.items() if name not in named}
    return True, refusals


def _assumed(programs: Programs, kinds: Collection[str]) -> Object:
    known = {"Job", "Pod", "Deployment", "StatefulSet", *programs.integrated} & {"Job", "Pod", *kinds}
    return {
        "apiVersion": f"config.{GROUP}/{programs.kueue_api}",
        "integrations": {"frameworks": [name for (_, kind), name in INTEGRATIONS.items() if kind in known]},
        "featureGates": {"SparkApplicationIntegration": True} if "SparkApplication" in known else {},
    }
