"""The schema of a pod's spec, from the API server's own OpenAPI document, in the form that a CRD takes."""

import json
from pathlib import Path

from harness.lab.cluster.api import Object
from harness.lab.cluster.cluster import LabCluster
from harness.lab.install import kubernetes
from harness.lab.install.programs import cached


def read(cluster: LabCluster) -> Object:
    def make(folder: Path) -> None:
        document = cluster.ctx.wait_until("OpenAPI", lambda: cluster.api.get("/openapi/v3/api/v1"))
        schemas = document["components"]["schemas"]
        (folder / "pod.json").write_text(json.dumps(_inlined(schemas["io.k8s.api.core.v1.PodSpec"], schemas)))

    folder = cached("pod-schema", [kubernetes.VERSION], make, cluster.ctx.say)
    return dict(json.loads((folder / "pod.json").read_text()))


def _inlined(schema: Object, schemas: Object) -> Object:
    if "allOf" in schema:
        return _inlined(schema["allOf"][0], schemas)
    if "$ref" in schema:
        return _inlined(schemas[schema["$ref"].rpartition("/")[2]], schemas)
    if "oneOf" in schema:  # a quantity, or a port
        return {"x-kubernetes-int-or-string": True}
    result: Object = {key: schema[key] for key in ("type", "required") if key in schema}
    result |= {
        key: _inlined(schema[key], schemas) for key in ("items", "additionalProperties") if key in schema
    }
    if "properties" in schema:
        result["properties"] = {name: _inlined(each, schemas) for name, each in schema["properties"].items()}
    return result
