"""The pods of an AppWrapper's components: those that it declares, or else those that Kueue can infer."""

import re
from collections.abc import Iterator

from harness.core.support.nested import mappings
from harness.kube.inventory.builtin_jobs import job_pods
from harness.kube.inventory.jobs import Flaw, GenericJob, JobReader, PodSet, count_at, if_true, pods_of
from harness.kube.inventory.objects import FieldRef, GroupKind, Inventory, KubeObject
from harness.kube.inventory.schema import TEXT, validate
from harness.kube.operators.jobset.pod_sets import replicated_pods
from harness.kube.operators.kubeflow.pod_sets import replica_pods

_COMPONENTS = [{"template!": {"apiVersion": TEXT, "kind": TEXT}, "podSets": [{"path!": TEXT}]}]
_STEP = re.compile(r"\[(\d{1,9})\]|([^.\[\]]+)")


def _inferred(wrapped: FieldRef) -> list[PodSet]:
    spec = wrapped.at("spec")
    match wrapped.at("apiVersion").value, wrapped.at("kind").value:
        case "v1", "Pod":
            return [pods_of("pod", 1, wrapped)]
        case "apps/v1", "Deployment" | "StatefulSet":
            return [pods_of("replicas", count_at(spec.at("replicas")), spec.at("template"))]
        case "batch/v1", "Job":
            return [job_pods("job", spec)]
        case "jobset.x-k8s.io/v1alpha2", "JobSet":
            return replicated_pods(spec.at("replicatedJobs"))
        case "kubeflow.org/v1", "PyTorchJob":
            return replica_pods("PyTorchJob", spec)
        case "ray.io/v1", "RayCluster" | "RayJob" as kind:
            cluster = spec.at("rayClusterSpec") if kind == "RayJob" else spec
            groups = cluster.at("workerGroupSpecs").each()
            workers = (pods_of("workers", count_at(one.at("replicas")), one.at("template")) for one in groups)
            return [pods_of("head", 1, cluster.at("headGroupSpec", "template")), *workers]
    return []


def _declared(component: FieldRef, job: GenericJob) -> Iterator[PodSet]:
    for one in component.at("podSets").each():
        template = component.at(*(name or int(index) for index, name in _STEP.findall(one.value["path"])))
        if isinstance(template.at("spec").value, dict):
            yield pods_of(str(template.key[-1]), count_at(one.at("replicas")), template)
        else:
            fix = "Give the path of a pod template, such as template.spec.template."
            job.flaws.append(Flaw(one.at("path"), "No pod template is at this path.", fix, "its operator"))


def _wrapper(obj: KubeObject, _: Inventory) -> Iterator[GenericJob]:
    if obj.has_ended:
        return
    validate(components := obj.at("spec", "components"), _COMPONENTS)
    job = GenericJob(obj, [], [obj.at("metadata", "labels")], suspended=if_true(obj.at("spec", "suspend")))
    for component in components.each():
        wrapped = component.at("template")
        sets = list(_declared(component, job)) if component.at("podSets").value else _inferred(wrapped)
        if not sets and any("containers" in one for one in mappings(wrapped.value)):
            job.gaps.append(
                f"Its {wrapped.at('kind').value} has pods that no podSets declare, so none is counted."
            )
        job.pod_sets = [*job.pod_sets, *sets]
    job.gaps += [] if job.pod_sets or job.gaps else ["None of its components has pods that Kueue can count."]
    yield job


READERS = (JobReader(GroupKind("workload.codeflare.dev", "AppWrapper"), _wrapper),)
