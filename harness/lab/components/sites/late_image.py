"""An image whose first pull fails on each node. The lab has no registry, so it is loaded after that failure."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from harness.lab.cluster import images
from harness.lab.cluster.api import Object
from harness.lab.cluster.cluster import LabCluster


class LateImage:
    def __init__(self, cluster: LabCluster) -> None:
        self._nodes = {node.name: node for node in cluster.nodes}
        self._lock = threading.Lock()
        self._reference: str | None = None
        self._loaded: set[str] = set()
        cluster.api.follow({"/api/v1/events?fieldSelector=reason=Failed": self._on_failure})

    @contextmanager
    def named(self, reference: str) -> Iterator[None]:
        self._reference = reference
        try:
            yield
        finally:
            with self._lock:
                self._reference = None
                while self._loaded:
                    self._nodes[self._loaded.pop()].ctr("images", "remove", reference)

    def _on_failure(self, kind: str, event: Object) -> None:
        node = event.get("source", {}).get("host")
        with self._lock:
            pulled = self._reference and f'"{self._reference}"' in event.get("message", "")
            if pulled and kind != "DELETED" and node in self._nodes.keys() - self._loaded:
                self._nodes[node].ctr("images", "tag", "--force", images.PYTHON, str(self._reference))
                self._loaded.add(node)
