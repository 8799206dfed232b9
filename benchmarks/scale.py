"""What the size of a cluster costs: other people's pods, and many queues and nodes."""

from collections.abc import Callable, Iterable, Sequence
from statistics import mean, median

from benchmarks.measure import ROUNDS, Figures, Measured, passing, send_each, settle, spread
from harness.lab import Lab
from harness.lab.cluster.api import Object, kube_object
from harness.lab.components.kueue.residents import KUEUE
from harness.lab.faults.tools import lab_api, python_image
from harness.lab.selfcheck import write_variant

_POOL = {"example.com/pool": "crowd"}


def _create(lab: Lab, objects_for: Callable[[str], list[Object]], numbers: Iterable[int]) -> None:
    """They go when the lab does."""
    send_each(lab_api(lab).create, (one for number in numbers for one in objects_for(f"crowd-{number}")))


def _settled_c12(target: str) -> Measured:
    settle()
    return passing("run", "C12", "--target", target)


def _growth_of(alone: Sequence[Measured], crowded: Sequence[Measured], crowd: str) -> Figures:
    for what, figure, average in (
        ("C12's whole command, s", "seconds", median),
        ("Its own CPU time, s", "cpu_seconds", mean),
        ("Its peak memory, MiB", "peak_mib", mean),
    ):
        usual, beside = ([getattr(run, figure) for run in runs] for runs in (alone, crowded))
        yield f"{what} {spread(usual)}", average(usual), None
        most = min(1.1 * average(usual), 200) if figure == "peak_mib" else 1.1 * average(usual)
        yield f"  beside {crowd} {spread(beside)}", average(beside), most


def scale(lab: Lab) -> Figures:
    """Two labs take turns, since a machine's own speed drifts by more than the bound within minutes."""
    labs = lab, Lab(lab.folder.with_name("crowded"))
    with labs[0].use(["cluster"], say=print), labs[1].use(["cluster"], say=print):
        changes = {"cluster": {"namespace": "default"}}
        targets = [str(write_variant(one, changes, one.folder / "variant")) for one in labs]
        # They wait for a scheduler and a queue that do not exist, in the very namespace that C12 uses.
        pod = {"schedulerName": "nobody", "containers": [{"name": "main", "image": python_image(lab)}]}
        workload = {
            "queueName": "nowhere",
            "podSets": [{"name": "main", "count": 1, "template": {"spec": pod}}],
        }
        crowds: dict[str, Callable[[str], list[Object]]] = {
            "5,000 pods": lambda name: [kube_object("v1", "Pod", name, "default", spec=pod)],
            "those and 5,000 Workloads": lambda name: [
                kube_object(KUEUE, "Workload", name, "default", spec=workload)
            ],
        }
        for crowd, objects_for in crowds.items():
            _create(labs[1], objects_for, range(5000))
            rounds = [[_settled_c12(target) for target in targets] for _ in range(ROUNDS)]
            alone, crowded = zip(*rounds, strict=True)
            yield from _growth_of(alone, crowded, crowd)


def _team(name: str) -> list[Object]:
    """A queue in the one cohort, and the node that its quota stands for. No kubelet is behind it."""
    room = {"cpu": "8", "nvidia.com/gpu": "8"}
    rows = [{"name": resource, "nominalQuota": amount} for resource, amount in room.items()]
    groups = [{"coveredResources": list(room), "flavors": [{"name": "crowd", "resources": rows}]}]
    spec = {"namespaceSelector": {}, "cohortName": "crowd", "resourceGroups": groups}
    node = kube_object("v1", "Node", name, status={"capacity": room, "allocatable": room})
    node["metadata"]["labels"] = _POOL
    return [
        node,
        kube_object(KUEUE, "ClusterQueue", name, spec=spec),
        kube_object(KUEUE, "LocalQueue", name, "default", spec={"clusterQueue": name}),
    ]


def growth(lab: Lab) -> Figures:
    commands = {"doctor": ("doctor", "C1-C25"), "C25": ("run", "C25")}
    before: dict[str, float] = {}
    with lab.use(["cluster"], say=print):
        lab_api(lab).create(kube_object(KUEUE, "ResourceFlavor", "crowd", spec={"nodeLabels": _POOL}))
        for numbers in (range(50), range(50, 500)):
            _create(lab, _team, numbers)
            settle()
            for name, words in commands.items():
                took = median(passing(*words, "--target", "lab").seconds for _ in range(ROUNDS))
                most = 10 * before[name] if name in before else None
                yield f"{name} with {numbers.stop} queues and as many nodes, s", took, most
                before[name] = took
