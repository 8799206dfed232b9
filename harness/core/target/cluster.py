"""The target's `cluster` section."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from harness.core import registry
from harness.core.cases.kinds import DEFAULT_SCHEDULER, FAMILIES, JOB, SCHEDULER, SERVING, scheduler_named
from harness.core.target.extensible import Extensible
from harness.core.target.fields import ExistingPath, Name, OneOrMany, Seconds, Section, Text

PYTHON_IMAGE = "python:3.12.8-slim-bookworm"


class ClusterTimeouts(Section):
    admit: Seconds = Field(60, description="The scheduler admits a job that fits, or a controller reacts")
    pod_created: Seconds = Field(30, description="An admitted job gets its pod")
    start: Seconds = Field(600, description="A pod is scheduled, pulls its image and runs")
    provision: Seconds = Field(1200, description="Added to `start` when the cluster is `autoscaled`")
    free_accelerator: Seconds = Field(1800, description="Other work frees the accelerators that a case needs")
    volume: Seconds = Field(900, description="A new claim gets its volume")
    evict: Seconds = Field(120, description="A preempted job is marked, and its pods go")
    payload: Seconds = Field(180, description="A running payload reaches its next milestone")
    rendezvous: Seconds = Field(120, description="The ranks of a job find each other")
    collective: Seconds = Field(10, description="A rank of the harness's own gang gives up on a silent one")
    notice: Seconds = Field(720, description="After an interruption, another rank is stopped or gives up")
    recover: Seconds = Field(900, description="Then every rank trains again, or the job gives its quota back")
    node_start: Seconds = Field(900, description="A node that a case stopped is ready again")
    visible: Seconds = Field(90, description="A write on one node shows on another")
    pods_ready: Seconds = Field(360, description="The longest `waitForPodsReady` timeout that C18 sits out")
    quiet: Seconds = Field(3, description="How long something that must not happen is watched for")
    route: Seconds = Field(
        600, description="A Gateway gets its address, or a route's change reaches its traffic"
    )
    scrape: Seconds = Field(300, description="A change in a workload shows in its metrics")
    rescale: Seconds = Field(420, description="An HPA reads a new value, and acts on it")
    node_removal: Seconds = Field(1800, description="An autoscaler removes a node that has become empty")
    delete: Seconds = Field(180, description="A deleted object and its dependants are gone")
    outage: Seconds = Field(60, description="How long an API server that stops answering is retried")
    lease: Seconds = Field(60, description="A run whose Lease is not renewed for this long is dead")


class Images(Section):
    python: str = Field(PYTHON_IMAGE, description="Any image with `python3` 3.9 or later on its path")
    torch: str | None = Field(None, description="An image with torch and transformers, for C20 and NCCL")


class Accelerator(Section):
    resources: dict[str, Text] = Field(
        {"nvidia.com/gpu": "1"},
        min_length=1,
        description="What a pod requests for one accelerator. With HAMi: the count first, then cores and memory",
    )
    hami: dict[str, Text] = Field(
        {"nvidia.com/gpualloc": "1", "nvidia.com/gpucores": "50", "nvidia.com/gpumem": "1024"},
        min_length=3,
        description="The three resources that C19 asks for, the count first",
    )
    counted_only: bool = Field(
        False, description="Nodes advertise accelerators but have no device behind them"
    )
    node_selector: dict[str, Text] = Field({}, description="Only for pods that hold an accelerator")
    tolerations: list[dict[str, Any]] = Field(
        [], description="Only for those pods, which also tolerate a taint that is named after the resource"
    )
    max: int | None = Field(
        None, ge=0, description="The most accelerators that a run holds at once; 4 if unset"
    )
    may_hold: bool = Field(
        False,
        description="Hold accelerators that production could not take back, as under topology-aware scheduling "
        "or HAMi, or where this user cannot rule those out",
    )


class ExistingQueues(Section):
    training: Name = Field(description="A LocalQueue in `namespace` that preempts nothing")
    preempts_nothing: bool = Field(
        False, description="Your word for that, if you may not read its ClusterQueue"
    )
    admission_checks: Literal["none", "provisioning"] | None = Field(
        None,
        description="Your word, if you may not read them, that it has no admission check, or only ones that "
        "make ProvisioningRequests",
    )


class ClusterSection(Extensible):
    """The keys that every operator shares. `of` gives an operator's own."""

    kubeconfig: ExistingPath | None = Field(None, description="Default: `KUBECONFIG`, else `~/.kube/config`")
    context: Text | None = Field(None, description="The kubeconfig context. The current one is never assumed")
    in_cluster: bool = Field(False, description="Use the service account of the pod that the harness runs in")
    namespace: Name | None = Field(None, description="An existing namespace. Default: a new one for each run")
    namespace_labels: dict[str, Text] = Field({}, description="Labels for the namespace that a run makes")
    queues: ExistingQueues | None = Field(None, description="For a user who may not create queues")
    job_kinds: Annotated[list[Annotated[str, AfterValidator(JOB.named)]], OneOrMany] = Field(
        [JOB.default],
        min_length=1,
        description="The kinds of job that the scenarios run on. A case that only needs some job takes the first",
    )
    serving_kinds: Annotated[list[Annotated[str, AfterValidator(SERVING.named)]], OneOrMany] = Field(
        [SERVING.default], min_length=1, description="Likewise, the kinds of service"
    )
    scheduler: Annotated[str, AfterValidator(scheduler_named)] = Field(
        DEFAULT_SCHEDULER, description="What holds and preempts jobs: `kueue` or `volcano`"
    )
    priority_class: Name | None = Field(
        None,
        description="An existing class with a negative value and `preemptionPolicy: Never`. Default: a new one",
    )
    storage_class: Name | None = Field(None, description="A StorageClass that gives ReadWriteMany volumes")
    claim: Name | None = Field(None, description="An existing RWX claim in `namespace`, used instead")
    images: Images = Field(default_factory=lambda: Images.model_construct())
    mirror: str | None = Field(None, description="A registry that stands in for Docker Hub")
    pull_attempts: int = Field(
        3, ge=1, description="How often the kubelet may fail to pull before a case fails"
    )
    pull_secret: Name | None = Field(None, description="The image pull secret that pods name")
    pull_secret_namespace: Name | None = Field(None, description="Copy `pull_secret` from this namespace")
    accelerator: Accelerator = Field(default_factory=lambda: Accelerator.model_construct())
    autoscaled: bool = Field(
        False, description="An autoscaler may buy nodes for the run's pods, and is waited for"
    )
    node_selector: dict[str, Text] = Field({}, description="For every pod")
    tolerations: list[dict[str, Any]] = Field([], description="For every pod")
    runtime_class: Name | None = Field(None, description="For pods that hold an accelerator")
    run_as_user: int | Literal["auto", "unset"] = Field(
        "auto", description="The pods' user id. `auto` is 65532, or `unset` on OpenShift, which assigns one"
    )
    platform_services: bool = Field(False, description="Add C61 and C63 to C68 to a run that names no case")
    serving_load: bool = Field(False, description="Add C86 to a run that names no case")
    patches: dict[str, dict[str, Any]] = Field(
        {},
        description="A JSON merge patch for each kind that the harness creates. `Pod` reaches pod templates too",
    )

    @classmethod
    def added_keys(cls) -> list[type[Section]]:
        return [one.keys for one in registry.load_all(registry.OPERATORS).values() if one.keys]

    def listed_kinds(self) -> dict[str, list[str]]:
        """By family, of those whose key is set."""
        given = self.model_fields_set
        listed = {name: getattr(self, family.key) for name, family in FAMILIES.items() if family.key in given}
        return listed | ({SCHEDULER: [self.scheduler]} if self.scheduler != DEFAULT_SCHEDULER else {})

    def selector_for(self, has_device: bool) -> dict[str, str]:
        return self.node_selector | (self.accelerator.node_selector if has_device else {})

    def tolerations_for(self, resources: Mapping[str, str]) -> list[dict[str, Any]]:
        """For a pod on an accelerator's node. Many clusters add the last of these by themselves."""
        resource = next(iter(resources or self.accelerator.resources))
        own = {"key": resource, "operator": "Exists", "effect": "NoSchedule"}
        return [*self.tolerations, *self.accelerator.tolerations, own]

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if not self.context and not self.in_cluster:
            raise ValueError("needs context (see `kubectl config get-contexts`), or in_cluster: true")
        for key in ("queues", "claim"):
            if getattr(self, key) and not self.namespace:
                raise ValueError(f"{key} needs namespace, which says where it is")
        if self.queues and self.scheduler != DEFAULT_SCHEDULER:
            raise ValueError(
                f"queues lends a LocalQueue of Kueue's, and scheduler is {self.scheduler}. Drop one"
            )
        if self.pull_secret_namespace and not self.pull_secret:
            raise ValueError("pull_secret_namespace needs pull_secret")
        return self
