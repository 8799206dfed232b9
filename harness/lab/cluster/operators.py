"""Installs and runs Kueue, JobSet and Trainer as their own manifests would, but as host processes."""

import json
from pathlib import Path

import yaml

from harness.core.nested import merged
from harness.lab.cluster import stack
from harness.lab.cluster.api import Object
from harness.lab.cluster.control_plane import Site
from harness.lab.cluster.services import Service

_CONVERTED = {"LocalQueue", "ClusterQueue", "Cohort", "Workload", "MultiKueueCluster"}
_KUEUE_CONCURRENCY = (
    "Job.batch",
    "Pod",
    "JobSet.jobset.x-k8s.io",
    "TrainJob.trainer.kubeflow.org",
    "Workload.kueue.x-k8s.io",
)
_SETTINGS: dict[str, Object] = {
    "kueue": {
        "apiVersion": "config.kueue.x-k8s.io/v1beta2",
        "namespace": "kueue-system",
        "internalCertManagement": {"enable": False},
        "controller": {"groupKindConcurrency": dict.fromkeys(_KUEUE_CONCURRENCY, 5)},
        "manageJobsWithoutQueueName": False,
        "integrations": {
            "frameworks": [
                "batch/job",
                "jobset.x-k8s.io/jobset",
                "trainer.kubeflow.org/trainjob",
                "pod",
                "deployment",
            ]
        },
        "waitForPodsReady": {
            "timeout": "45s",
            "blockAdmission": False,
            "requeuingStrategy": {"backoffBaseSeconds": 5, "backoffMaxSeconds": 20},
        },
    },
    "trainer": {
        "apiVersion": "config.trainer.kubeflow.org/v1alpha1",
        "certManagement": {"enable": False},
        "controller": {"groupKindConcurrency": {"TrainJob.trainer.kubeflow.org": 5}},
    },
    "jobset": {"apiVersion": "config.jobset.x-k8s.io/v1alpha1", "internalCertManagement": {"enable": False}},
}
_ARGUMENTS = {"kueue": ["--feature-gates=VisibilityOnDemand=false"], "jobset": ["--zap-log-level=info"]}


class Operators:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._ports = {name: (site.ctx.free_port(), site.ctx.free_port()) for name in stack.OPERATORS}
        self._manifests = stack.manifests(site.programs.stack, site.programs["kubectl"], site.ctx.say)
        # Trainer looks for its certificate under $TMPDIR, and Kueue for one more under /etc.
        for place in ("tmp/k8s-webhook-server/serving-certs", "etc/kueue/metrics/certs"):
            (site.ctx.folder / place).parent.mkdir(parents=True)
            (site.ctx.folder / place).symlink_to(site.authority.folder)

    def describe(self) -> dict[str, Service]:
        return {name: self._service(name) for name in stack.OPERATORS}

    def crds(self) -> list[Object]:
        versions = stack.versions(self._site.ctx.stack)
        crds = []
        for name, crd in self._objects("CustomResourceDefinition"):
            labels = {"app.kubernetes.io/name": name, "app.kubernetes.io/version": f"v{versions[name]}"}
            crd["metadata"].setdefault("labels", {}).update(labels)
            if name == "kueue" and crd["spec"]["names"]["kind"] in _CONVERTED:
                webhook = {"clientConfig": self._client(name, "/convert"), "conversionReviewVersions": ["v1"]}
                crd["spec"]["conversion"] = {"strategy": "Webhook", "webhook": webhook}
            crds.append(crd)
        return crds

    def register_webhooks(self) -> None:
        for name, configuration in self._objects("WebhookConfiguration"):
            configuration["metadata"] = {"name": f"{name}-{configuration['metadata']['name']}"}
            for webhook in configuration["webhooks"]:
                webhook["clientConfig"] = self._client(name, webhook["clientConfig"]["service"]["path"])
            self._site.api.create(configuration)

    def publish_kueue_configuration(self, patch: Object | None = None) -> None:
        text = yaml.safe_dump(merged(self._configuration("kueue"), patch or {}), sort_keys=False)
        self._site.api.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "kueue-system"}})
        metadata = {"name": "kueue-manager-config", "namespace": "kueue-system"}
        data = {"controller_manager_config.yaml": text}
        self._site.api.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})

    def reconfigure_kueue(self, patch: Object | None = None, publish: bool = True) -> None:
        """Restarts Kueue with a JSON merge patch over its usual configuration."""
        self._write_configuration("kueue", patch or {})
        self.publish_kueue_configuration(patch if publish else None)
        self._site.services.start("kueue")

    def _objects(self, kind: str) -> list[tuple[str, Object]]:
        return [
            (name, each)
            for name, all_ in self._manifests.items()
            for each in all_
            if each["kind"].endswith(kind)
        ]

    def _client(self, name: str, path: str) -> Object:
        return {
            "url": f"https://127.0.0.1:{self._ports[name][0]}{path}",
            "caBundle": self._site.authority.bundle,
        }

    def _configuration(self, name: str) -> Object:
        webhook, health = self._ports[name]
        certificates = {} if name == "trainer" else {"certDir": "pki"}
        return _SETTINGS[name] | {
            "kind": "Configuration",
            "webhook": {"host": "127.0.0.1", "port": webhook, **certificates},
            "health": {"healthProbeBindAddress": f"127.0.0.1:{health}"},
            "metrics": {"bindAddress": "0"},
            "leaderElection": {"leaderElect": False},
            "clientConnection": {"qps": 500, "burst": 1000},
        }

    def _write_configuration(self, name: str, patch: Object) -> None:
        (self._site.ctx.folder / f"{name}.json").write_text(
            json.dumps(merged(self._configuration(name), patch))
        )

    def _service(self, name: str) -> Service:
        site = self._site
        self._write_configuration(name, {})
        program = site.programs.stack / "bin" / stack.OPERATORS[name].program
        argv: list[str | Path] = [program]
        if name == "kueue" and site.pods:
            argv = [
                "unshare",
                "--mount",
                "/bin/sh",
                "-ec",
                'mount -n --bind etc /etc; exec "$0" "$@"',
                program,
            ]
        elif name == "kueue":
            argv = [stack.without_etc(program, site.ctx.say)]
        return Service(
            [*argv, f"--config={name}.json", *_ARGUMENTS.get(name, ())],
            lambda: (
                site.network.answers(self._ports[name][1], "/readyz")
                and site.services.logged(name, "Starting workers")
            ),
            {
                "KUBECONFIG": f"pki/{site.authority.kubeconfig(name).name}",
                "TMPDIR": str(site.ctx.folder / "tmp"),
            },
        )
