"""Installs and runs one of a stack's controllers as its own manifests would, but as a host process."""

import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from harness.lab.cluster.api import Object
from harness.lab.cluster.cluster import LabCluster
from harness.lab.cluster.daemons import Daemon
from harness.lab.stacks import build


class StackOperator:
    def __init__(self, cluster: LabCluster, name: str, stack: str | None = None) -> None:
        ctx = cluster.ctx
        self.stack = stack or ctx.stack
        self._cluster = cluster
        self._name = name
        self._configured = False
        self.webhook_port, self.health_port = ctx.port_for(f"{name}-webhook"), ctx.port_for(f"{name}-health")
        self.version = build.versions(self.stack)[name]
        self.program = build.program(ctx, name, stack)

    def crds(self, converted: Sequence[str] = ()) -> list[Object]:
        """`converted` names the kinds whose versions its webhook converts between."""
        crds = self._shipped("CustomResourceDefinition")
        labels = {"app.kubernetes.io/name": self._name, "app.kubernetes.io/version": f"v{self.version}"}
        for crd in crds:
            crd["metadata"].setdefault("labels", {}).update(labels)
            if crd["spec"]["names"]["kind"] in converted:
                webhook = {"clientConfig": self._client("/convert"), "conversionReviewVersions": ["v1"]}
                crd["spec"]["conversion"] = {"strategy": "Webhook", "webhook": webhook}
        return crds

    def configure(self, settings: Object, *, certificates: str | None = "pki") -> Object:
        """Writes its configuration file. Where it listens is the lab's to say, whatever `settings` hold."""
        webhook = {"host": "127.0.0.1", "port": self.webhook_port}
        whole = settings | {
            "kind": "Configuration",
            "webhook": webhook | ({"certDir": certificates} if certificates else {}),
            "health": {"healthProbeBindAddress": f"127.0.0.1:{self.health_port}"},
            "metrics": {"bindAddress": "0"},
            "leaderElection": {"leaderElect": False},
            "clientConnection": {"qps": 500, "burst": 1000},
        }
        (self._cluster.ctx.folder / f"{self._name}.json").write_text(json.dumps(whole))
        self._configured = True
        return whole

    def launch(
        self,
        argv: Sequence[str | Path] = (),
        *,
        restart_for: Sequence[str] = (),
        ready: Callable[[], object] | None = None,
        env: Mapping[str, str] | None = None,
    ) -> None:
        """With its configuration file, if one was written. Without `ready`, it is asked on its health port."""
        cluster, name = self._cluster, self._name

        def healthy() -> object:
            answers = cluster.network.answers(self.health_port, "/readyz")
            return answers and cluster.daemons.logged(name, "Starting workers")

        daemon = Daemon(
            [*(argv or [self.program]), *([f"--config={name}.json"] if self._configured else [])],
            ready or healthy,
            {
                "KUBECONFIG": f"pki/{cluster.authority.kubeconfig(name).name}",
                "TMPDIR": str(cluster.ctx.folder / "tmp"),
                **(env or {}),
            },
            restart_for=restart_for,
        )
        cluster.daemons.known[name] = daemon
        cluster.daemons.launch(name)

    def finish_starting(self) -> None:
        """Its webhooks are registered once it answers, so that a cluster in use refuses nothing meanwhile."""
        self._cluster.daemons.wait(self._name)
        for configuration in self._shipped("WebhookConfiguration"):
            configuration["metadata"] = {"name": f"{self._name}-{configuration['metadata']['name']}"}
            for webhook in configuration["webhooks"]:
                webhook["clientConfig"] = self._client(webhook["clientConfig"]["service"]["path"])
            self._cluster.api.apply(configuration)

    def link_certificates(self, place: str) -> None:
        """For a controller that looks for them in a fixed place, here taken from the cluster's folder."""
        link = self._cluster.ctx.folder / place
        if not link.is_symlink():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(self._cluster.authority.folder)

    def _shipped(self, kind: str) -> list[Object]:
        ctx = self._cluster.ctx
        objects = build.shipped_objects(self.stack, self._name, ctx.say)
        return [each for each in objects if each["kind"].endswith(kind)]

    def _client(self, path: str) -> Object:
        url = f"https://127.0.0.1:{self.webhook_port}{path}"
        return {"url": url, "caBundle": self._cluster.authority.bundle}
