"""What the harness asks of a scheduler. docs/extending/add-a-scheduler.md shows one."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

from harness.core.errors import Missing, Skip
from harness.kube.case.queueing import Queueing
from harness.kube.pods.cluster import Cluster
from harness.kube.pods.queued_job import QueuedJob
from harness.kube.pods.spec import Program, as_template

Reclaim = Literal["Never", "LowerPriority", "Any"]
Within = Literal["Never", "LowerPriority", "LowerOrNewerEqualPriority"]


@dataclass(frozen=True)
class Share:
    """The queue that a case asks for. The fields are the arguments of `Queues.make`."""

    accelerators: int | Mapping[str, int]
    unit: Mapping[str, str]
    cohort: bool = False
    borrow: int | None = None
    reclaim: Reclaim = "Never"
    within: Within = "Never"


class Queue(ABC):
    """A queue of the target's scheduler. `name` is its name, and `unit` what a pod asks for to get one
    accelerator. With `evicts_pods`, a job that is preempted loses its pods, and is not suspended.
    """

    evicts_pods: ClassVar[bool] = False

    def __init__(self, cluster: Cluster, name: str, unit: Mapping[str, str]) -> None:
        self.name = name
        self.unit = unit
        self._cluster = cluster

    def labels(self, priority: int | None = None) -> dict[str, str]:
        """The labels that put a manifest of your own in this queue. The case skips where labels cannot."""
        why = "The scheduler takes a job by its pods, and the harness does not render this one's"
        raise Skip(Missing.UNSUPPORTED, why, "Set another cluster.scheduler.")

    def enter(
        self, name: str, priority: int | None = None, gang: int = 1, among: Mapping[str, str] = {}
    ) -> dict[str, str]:
        """Call this before the pods of the job `name` are rendered. Returns the labels for that job.

        `gang` of its pods must start together, which are those with the labels `among`.
        """
        return self.labels(priority)

    def occupy(self, part: str = "preemptor", priority: int | None = None) -> QueuedJob:
        """Create a Job that holds one accelerator until it is released, without waiting.

        It prefers the node that training is on, which has the image and the accelerator being freed.
        """
        cluster, name = self._cluster, self._cluster.name(part)
        labels = self.enter(name, priority)
        # It may be released as it starts, and process 1 ignores a SIGTERM for which it has no handler yet.
        program = Program(accelerator=self.unit, near_training=True, pod_spec={"shareProcessNamespace": True})
        pod = as_template(cluster.pod_manifest(name, program))
        return QueuedJob(cluster, cluster.create(cluster.render("job", name, extra_labels=labels, pod=pod)))

    @abstractmethod
    def wait_using(self, accelerators: int, *, borrowed: int | None = None) -> dict[str, str]:
        """Wait until the scheduler counts exactly so many accelerators here, of which `borrowed` from the
        cohort. Returns the amount of each resource.
        """

    @abstractmethod
    def wait_empty(self) -> None:
        """Wait until no job holds its quota or waits for it. A queue that the target lends is not waited for."""

    def uncounted(self) -> list[str]:
        """The resources in `unit` that the scheduler's configuration leaves out of quota."""
        return []


class Scheduler(Queueing, ABC):
    """What holds, admits and preempts a case's jobs. Register a subclass in the group `mlconform.schedulers`,
    and say with `declares` what it needs and creates. Each case that takes `queues` gets one.
    """

    title: ClassVar[str]

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    @abstractmethod
    def make(self, part: str, share: Share) -> Queue:
        """Create a queue whose name ends in `part`, and wait until it takes jobs."""

    def any(self) -> Queue | None:
        """A queue for work that is not about queues, if it should be in one."""
        return None

    def flavor(self, node_labels: Mapping[str, str] | None) -> str:
        """Create what names the nodes with these labels in a quota, and return its name."""
        raise self.lacks("quota by pool of nodes")

    def pods_ready_seconds(self) -> float:
        """How long a job that does not start may keep its quota."""
        raise self.lacks("timeout for a job that does not start")

    def first_to_go(self, jobs: Sequence[QueuedJob]) -> QueuedJob:
        """Of one queue's jobs, given the lowest priority first: the one that is, or must be, preempted."""
        return jobs[0]

    def lacks(self, what: str) -> Skip:
        """The skip for something that it has no counterpart of."""
        return Skip(Missing.UNSUPPORTED, f"{self.title} has no {what}", "Set another cluster.scheduler.")
