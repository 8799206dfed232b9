"""Turns a predictor's `model` block into a container, by way of a ServingRuntime."""

import json

from harness.core.support.nested import merged
from harness.lab.cluster.api import LabApi, Object, path_of
from harness.lab.stand_ins.kserve.api import MODEL_FIELDS, RUNTIME_API, RUNTIME_POD_FIELDS
from harness.lab.stand_ins.kserve.objects import CONTAINER, InvalidSpec


def resolved_predictor(api: LabApi, service: Object) -> Object:
    """The predictor as if it had been written with a container of its own."""
    predictor = dict(service["spec"]["predictor"])
    if (model := predictor.pop("model", None)) is None:
        return predictor
    runtime = _runtime_for(api, service["metadata"]["namespace"], model)
    runtime = json.loads(json.dumps(runtime).replace("{{.Name}}", service["metadata"]["name"]))
    base = next((each for each in runtime["containers"] if each["name"] == CONTAINER), None)
    if base is None:
        raise InvalidSpec("InvalidPredictorSpec", f"failed to find {CONTAINER} in ServingRuntime containers")
    own = {key: value for key, value in model.items() if key not in MODEL_FIELDS}
    storage = [{"name": "STORAGE_URI", "value": model["storageUri"]}] if "storageUri" in model else []
    container = merged(base, own) | {
        "args": [*base.get("args", ()), *own.get("args", ())],
        "env": list(
            {each["name"]: each for each in (*base.get("env", ()), *own.get("env", ()), *storage)}.values()
        ),
    }
    # The service's own labels and annotations win over its runtime's.
    inherited = {key: runtime[key] for key in RUNTIME_POD_FIELDS if key in runtime} | {
        key: {k: v for k, v in runtime.get(key, {}).items() if k not in service["metadata"].get(key, {})}
        for key in ("labels", "annotations")
    }
    return dict(merged(inherited, predictor)) | {"containers": [container]}


def _runtime_for(api: LabApi, namespace: str, model: Object) -> Object:
    """A namespace's own come before the cluster's."""
    wanted, named = model["modelFormat"]["name"], model.get("runtime")
    for path in (
        path_of(RUNTIME_API, "ServingRuntime", namespace),
        path_of(RUNTIME_API, "ClusterServingRuntime"),
    ):
        fitting = [
            (offered.get("priority", 0), runtime["spec"])
            for runtime in api.get(path)["items"]
            for offered in runtime["spec"].get("supportedModelFormats", ())
            if offered["name"] == wanted and not runtime["spec"].get("disabled")
            if (runtime["metadata"]["name"] == named if named else offered.get("autoSelect"))
        ]
        if fitting:
            return dict(max(fitting, key=lambda pair: pair[0])[1])
    if named:
        raise InvalidSpec("RuntimeNotRecognized", f"No runtime {named} serves the model format {wanted}")
    raise InvalidSpec("NoSupportingRuntime", "No runtime found to support specified framework/version")
