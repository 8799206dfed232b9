"""The pods that an InferenceService makes: those of its predictor, its transformer and its explainer."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from harness.core.support.nested import dig, merged
from harness.kube.inventory.jobs import (
    RESOURCES,
    GenericJob,
    JobReader,
    PodSet,
    count_at,
    kueue_annotations,
    pod_spec,
    surge_of,
)
from harness.kube.inventory.objects import FieldRef, GroupKind, Inventory, KubeObject
from harness.kube.inventory.schema import FLAG, INTEGER, TEXT, validate

_GROUP = "serving.kserve.io"
_RUNTIMES = (GroupKind(_GROUP, "ServingRuntime"), GroupKind(_GROUP, "ClusterServingRuntime", False))
_STORAGE = GroupKind(_GROUP, "ClusterStorageContainer", False)
_MAIN = "kserve-container"
# Blocks that are short for `model` with this format.
_FRAMEWORKS = (
    "sklearn",
    "xgboost",
    "tensorflow",
    "pytorch",
    "triton",
    "onnx",
    "huggingface",
    "pmml",
    "lightgbm",
    "paddle",
)
_MODEL = {"runtime": TEXT, "modelFormat": {"name": TEXT}, "resources": RESOURCES}
_FORMATS = [{"name": TEXT, "autoSelect": FLAG, "priority": INTEGER}]
_DEFAULTS = {"cpu": "1", "memory": "2Gi"}
_INITIALIZER = {"requests": {"cpu": "100m", "memory": "100Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}}
_MODELCAR = {key: {"cpu": "10m", "memory": "15Mi"} for key in ("requests", "limits")}


def _runtime_for(model: FieldRef, inventory: Inventory) -> KubeObject | None:
    """The one that is named, or else the one that offers itself for the format. A namespace's own come first."""
    wanted, namespace = dig(model.value, "modelFormat", "name", default=model.key[-1]), model.obj.namespace
    for kind in _RUNTIMES:
        if name := model.value.get("runtime"):
            if found := inventory.find(kind, name, namespace):
                return found
            continue
        offers = [
            (one.get("priority") or 0, runtime)
            for runtime in inventory.of(kind)
            if runtime.namespace in ("", namespace) and not runtime.get("spec", "disabled")
            for one in validate(runtime.at("spec", "supportedModelFormats"), _FORMATS) or []
            if one.get("autoSelect") and one.get("name") == wanted
        ]
        if offers:
            return max(offers, key=lambda offer: offer[0])[1]
    return None


def _storage_uri(part: FieldRef, model: FieldRef | None) -> str:
    """Only its scheme and prefix are looked at, since the rest may be a secret."""
    variables = (one for container in part.at("containers").each() for one in container.at("env").each())
    own = (one.at("value") for one in variables if one.at("name").value == "STORAGE_URI")
    places = [*([model.at("storageUri")] if model else []), part.at("storageUris", 0, "uri"), *own]
    uri = next((one.value for one in places if isinstance(one.value, str)), "")
    return uri or ("s3://" if model and model.at("storage").value else "")


def _with_storage(spec: dict[str, Any], uri: str, inventory: Inventory) -> dict[str, Any]:
    """A model on a claim is mounted. One in an image gets a sidecar, and any other is downloaded first."""
    if not uri or uri.startswith("pvc://"):
        return spec
    if uri.startswith("oci://"):
        return spec | {"containers": [*spec.get("containers", []), {"resources": _MODELCAR}]}
    resources = _INITIALIZER
    for storage in inventory.of(_STORAGE):
        formats = validate(storage.at("spec", "supportedUriFormats"), [{"prefix": TEXT}]) or []
        if uri.startswith(tuple(filter(None, (one.get("prefix") for one in formats)))):
            resources = merged(
                _INITIALIZER, validate(storage.at("spec", "container", "resources"), RESOURCES) or {}
            )
    return spec | {"initContainers": [*spec.get("initContainers", []), {"resources": resources}]}


def _component(part: FieldRef, inventory: Inventory) -> GenericJob:
    obj, spec = part.obj, pod_spec(part)
    labels, gaps, runtime = [obj.at("metadata", "labels"), part.at("labels")], [], None
    references = []
    own: list[dict[str, Any]] = spec.get("containers", [])
    blocks = (part.at(key) for key in ("model", *_FRAMEWORKS))
    if model := next((block for block in blocks if validate(block, _MODEL) is not None), None):
        if runtime := _runtime_for(model, inventory):
            labels.insert(0, runtime.at("spec", "labels"))
        else:
            references += [(_RUNTIMES, model.at("runtime"))] if model.value.get("runtime") else []
            lacking = inventory.lacks("Its ServingRuntime", *_RUNTIMES)
            gaps.append(f"{lacking}, so only what the service itself asks for is judged.")
        base = pod_spec(runtime.at("spec")) if runtime else {}
        theirs = {one.get("name"): one for one in base.get("containers", [])}
        asked = {"name": _MAIN, "resources": model.value.get("resources") or {}}
        for one in (asked, *own):
            theirs[one.get("name")] = merged(theirs.get(one.get("name")), one)
        spec = merged(base, spec) | {"containers": list(theirs.values())}
    elif own:
        # KServe fills in both, so a CPU limit alone does not become the request.
        main = next((one for one in own if one.get("name") == _MAIN), own[0])
        filled = {key: _DEFAULTS | dig(main, "resources", key, default={}) for key in ("requests", "limits")}
        spec["containers"] = [one | {"resources": filled} if one is main else one for one in own]
    if part.at("workerSpec").value:
        gaps.append("The pods of its workerSpec are not counted.")
    replicas = max(count_at(part.at("maxReplicas"), 0), count_at(part.at("minReplicas")), 1)
    spec = _with_storage(spec, _storage_uri(part, model), inventory)
    annotations = kueue_annotations(obj.at("metadata"), part)
    return GenericJob(
        obj,
        [PodSet("main", 1, spec, part, annotations=annotations, sized_at=model and model.at("resources"))],
        labels,
        part="" if part.key[-1] == "predictor" else str(part.key[-1]),
        replicas=replicas,
        surge=surge_of(replicas, part.at("deploymentStrategy")),
        replicas_field=part.at("maxReplicas"),
        owner="Deployment",
        queues_pods=True,
        serves=True,
        references=list(references),
        gaps=gaps,
    )


def _service(obj: KubeObject, inventory: Inventory) -> Iterator[GenericJob]:
    validate(obj.at(), {"spec!": {"predictor!": {}}})
    stopped = str(obj.get("metadata", "annotations", f"{_GROUP}/stop")).lower() == "true"
    for name in ("predictor", "transformer", "explainer"):
        if obj.get("spec", name) is not None:
            yield replace(_component(obj.at("spec", name), inventory), idle="It is stopped." * stopped)


READERS = (
    JobReader(GroupKind(_GROUP, "InferenceService"), _service, (*_RUNTIMES, _STORAGE), only_labelled=False),
)
