"""A pod through which the harness reads and writes a volume, and calls Services."""

from typing import Any

from harness.core.errors import Failure, Inconclusive
from harness.kube.pods.pod_helper import PodHelper


class VolumeAgent(PodHelper):
    """A pod, in the attribute `pod`, through which a case reads and writes its folder on the volume."""

    _title = "The pod that looks at the volume"

    def call(self, operation: str, *arguments: object) -> Any:
        reply = super().call(operation, *arguments)
        if "error" not in reply:
            return reply["value"]
        if operation == "prepare" and reply.get("denied"):
            raise Inconclusive(self._not_writable(reply["denied"], reply["error"]), code="site_rule")
        message = f"The volume refused to {operation} on {self.pod.node}: {reply['error']}"
        raise Failure(message, expected="a writable volume", observed=reply["error"])

    def write(self, name: str, text: str) -> None:
        """Write a file, and any folders above it."""
        self.call("write", name, text)

    def read(self, name: str) -> str | None:
        """A file's text, or None if this pod sees no such file."""
        return self.call("read", name)  # type: ignore[no-any-return]

    def _not_writable(self, denied: dict[str, Any], words: str) -> str:
        cluster, lent = self._cluster, self._cluster.settings.claim
        claim = cluster.client.get(cluster.path("PersistentVolumeClaim", lent)) if lent else None
        storage_class = claim["spec"].get("storageClassName") if claim else cluster.settings.storage_class
        volume = f"{f'claim {lent}' if lent else 'a new volume'} of storage class {storage_class or '(none)'}"
        owner = f"its root belongs to {denied['owner']} with mode {denied['mode']}"
        remedy = (
            "Let that user write there, or set cluster.run_as_user to one who may. "
            "The harness sets no fsGroup on a claim that it did not make."
            if lent
            else "The class ignores fsGroup, or the cluster allows none. Set cluster.run_as_user to a user "
            "who may write, or cluster.storage_class to a class whose volumes that user can write."
        )
        return f"User {denied['user']} may not write to {volume}: {owner} ({words}). {remedy}"
