"""The greeter itself, as an add-on of the lab's cluster: a CRD and a controller."""

from typing import Any

from harness.lab import Started
from mlconform_greeter import GROUP

ADD_ON = True
NEEDS: tuple[str, ...] = ()
GIVES = ("greeter",)


def crds(cluster: Any) -> list[dict[str, Any]]:
    anything = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": GROUP,
        "scope": "Namespaced",
        "names": {"kind": "Greeting", "plural": "greetings"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": anything}],
    }
    metadata = {"name": f"greetings.{GROUP}"}
    return [
        {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": metadata,
            "spec": spec,
        }
    ]


def start(cluster: Any) -> Started:
    def answer(event: str, greeting: dict[str, Any]) -> None:
        switches, where = cluster.ctx.switches, greeting["metadata"]
        if event == "ADDED" and not (switches / "silent").exists():
            name = "stranger" if (switches / "forgets-names").exists() else greeting["spec"]["to"]
            path = f"/apis/{GROUP}/v1/namespaces/{where['namespace']}/greetings/{where['name']}"
            cluster.api.patch(path, {"status": {"answer": f"Hello, {name}"}})

    cluster.api.follow({f"/apis/{GROUP}/v1/greetings": answer})
    return Started()
