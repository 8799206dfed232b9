"""What the harness asks of a kind of job. docs/extending/add-a-job-kind.md shows one."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from harness.core.target.cluster import ClusterSection
from harness.kube.api.discovery import Kind
from harness.kube.labels import RANK_LABEL
from harness.kube.objects import Object, condition, say_conditions
from harness.kube.pods.cluster import Cluster
from harness.kube.pods.pod import Pod
from harness.kube.pods.spec import Program, as_template

if TYPE_CHECKING:
    from harness.kube.own.copy import Original, OwnCopy

Ending = Literal["Complete", "Failed"]


def _overridden(base: Any, part: Any) -> Any:
    """Items of a list that have a name are matched by it, as in Kubernetes' own patches."""
    if isinstance(base, dict) and isinstance(part, dict):
        return base | {key: _overridden(base.get(key), value) for key, value in part.items()}
    lists = isinstance(base, list) and isinstance(part, list)
    if lists and all(isinstance(item, dict) and "name" in item for item in base + part):
        return list(_overridden(*({item["name"]: item for item in each} for each in (base, part))).values())
    return part


@dataclass(frozen=True)
class JobRequest:
    """The job that a case asks for: `nodes` ranks, each of which runs `program` in a pod of its own.

    `labels` put it in its queue. `args`, `env` and `override` are the job's own settings over the program's,
    which `rank_pod` applies, with the pod's `annotations`. `retries` is set only for a kind that `restarts` or
    `spares_evictions`, and asks for its restart settings with that many retries.
    """

    cluster: Cluster
    name: str
    program: Program
    nodes: int = 1
    labels: Mapping[str, str] = field(default_factory=dict)
    args: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    override: Object = field(default_factory=dict)
    annotations: Mapping[str, str] = field(default_factory=dict)
    retries: int | None = None

    @property
    def work(self) -> Program:
        """The program with the job's own `args` and `env`."""
        program = self.program
        return replace(program, args=self.args or program.args, env={**program.env, **self.env})

    def rank_pod(self, override: Object | None = None, **changes: Any) -> Object:
        """The template of a rank's pod, with these changes to the fields of `work`.

        `override` is a part of a pod's spec, whose containers and variables are matched by name. The
        container's name is `node`.
        """
        pod = self.cluster.pod_manifest(self.name, replace(self.work, **changes), {RANK_LABEL: "true"})
        spec = _overridden(_overridden(pod["spec"], self.override), override or {})
        annotated = {"metadata": {"annotations": dict(self.annotations)}} if self.annotations else {}
        return as_template(_overridden(pod, annotated) | {"spec": spec})

    def helper_pod(self, program: Program) -> Object:
        """The template of a pod of the job that runs no rank, such as a head, a launcher or a submitter."""
        return as_template(self.cluster.pod_manifest(self.name, program))

    def render(self, template: str, **values: Any) -> Object:
        """The job's manifest, from `manifests/<template>.yaml.j2`, with its name and labels."""
        return self.cluster.render(template, self.name, dict(self.labels), **values)

    def with_spec(self, kind: Kind, spec: Object) -> Object:
        """Likewise with no template: an object of this kind with this `spec`."""
        return self.render("any-kind", kind=kind, kind_name=kind.name, spec=spec)


class JobKind(ABC):
    """A kind of job that the scenarios run on. Register a subclass in the group `mlconform.job_kinds`, and
    say with `declares` what it needs and creates.

    `kind` is the `Kind` that its operator declares, which names its integration and the field that suspends
    it. `makes` has the kinds between it and its pods that C4 sees removed, each with its pods' labels.

    However a rank is started, its own pod's log must show what it prints, and it must get that pod's SIGTERM
    and environment. Several ranks also need `PET_MASTER_ADDR`, `PET_MASTER_PORT`, `PET_NNODES` and
    `PET_NODE_RANK`. With `launched`, a rank starts later than its container, and runs only once its pod has
    printed the event `launched`. Its pod then prints `exited` with the rank's `code`. Any pod of the job may
    print `unlaunchable` with `why`, which makes the case an `error`.

    The recovery cases run on a kind that `restarts`: `gang` if its operator restarts all ranks together, and
    `each` if every rank must give up and be restarted by itself. With `spares_evictions`, an eviction costs
    no retry. With `ignores_leaving_pods`, C12 may let a job resume while its old pod is still being deleted.
    """

    kind: ClassVar[Kind]
    makes: ClassVar[tuple[str, ...]] = ()
    launched: ClassVar[bool] = False
    restarts: ClassVar[Literal["gang", "each"] | None] = None
    spares_evictions: ClassVar[bool] = False
    ignores_leaving_pods: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        kind = getattr(cls, "kind", None)
        if kind and not (kind.integration and kind.dependants):
            # Without them, nothing would check that its queue holds it, or that its pods have gone.
            raise TypeError(f"{cls.__name__}.kind must have an integration and dependants.")

    @abstractmethod
    def render(self, request: JobRequest) -> Object:
        """The job's manifest, not suspended, and with no retries unless it asks for some. Create here what it
        refers to.
        """

    def image(self, settings: ClusterSection) -> str | None:
        """The image of its pods, if the target's Python image will not do."""
        return None

    def ending(self, job: Object) -> Ending | None:
        """How the job has ended, if it has. By default, by its conditions."""
        if any(condition(job, name) for name in ("Complete", "Completed", "Succeeded")):
            return "Complete"
        return "Failed" if condition(job, "Failed") else None

    def describe(self, job: Object) -> str:
        """The job's status, for a failure's message."""
        return say_conditions(job)

    def exit_codes(self, job: Object, ranks: Sequence[Pod], helpers: Sequence[Pod]) -> list[int]:
        """Those of the ranks that have ended. Their pods may have gone."""
        if self.launched:
            return [event.code for pod in ranks for event in pod.events("exited")]
        return [pod.ending["exitCode"] for pod in ranks if pod.ending]

    def copy_of(self, original: "Original") -> "OwnCopy | None":
        """For C21 and C85: a copy of the user's own job of this kind. Few runs need it, so import it here."""
        return None

    def malformed(self, request: JobRequest) -> tuple[Object, str] | None:
        """For C2: a job that the server must refuse, and a word that the refusal must hold."""
        return None

    def rejected(self, request: JobRequest) -> Object | None:
        """For C18: a job that the server stores and its operator then rejects."""
        return None

    def is_rejected(self, job: Object, warnings: str) -> bool:
        """Whether the operator has rejected that job. `warnings` has the words of its warning Events."""
        return self.ending(job) == "Failed"
