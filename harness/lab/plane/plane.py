"""An API server with Kueue and, where they are needed, Trainer, JobSet and the scheduler.

No controller manager runs and no node exists, so nothing that is applied makes a pod or reaches anything.
"""

import json
import re
import secrets
import ssl
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from pathlib import Path

import httpx

from harness.core.support.nested import merged
from harness.lab.cluster.api import Object, path_of, true_condition
from harness.lab.cluster.pki import CONTEXT, Authority
from harness.lab.install import kubernetes
from harness.lab.plane import store
from harness.lab.plane.children import Children, Exited
from harness.lab.stacks import build
from harness.lab.stacks.releases import RELEASES
from harness.lab.supervisor.part import Say

_OPERATORS = {
    "trainer": {"apiVersion": "config.trainer.kubeflow.org/v1alpha1", "certManagement": {"enable": False}},
    "jobset": {"apiVersion": "config.jobset.x-k8s.io/v1alpha1", "internalCertManagement": {"enable": False}},
}
# Where the controllers look for certificates, whatever their settings say.
_CERTIFICATES = ("etc/kueue/metrics/certs", "tmp/k8s-webhook-server/serving-certs")
_ON_SETTINGS = re.compile("configuration|gates|Unable to setup controllers")
_IN_PROGRESS = re.compile(
    r'^kueue_pending_workloads\{[^}]*?cluster_queue="([^"]+)"[^}]*status="active"[^}]*\} [1-9]', re.MULTILINE
)
_SERVER = (
    "--bind-address=127.0.0.1",
    "--advertise-address=127.0.0.1",
    "--endpoint-reconciler-type=none",
    f"--etcd-servers={store.CLIENTS}",
    "--service-cluster-ip-range=10.96.0.0/24",
    "--tls-cert-file=pki/tls.crt",
    "--tls-private-key-file=pki/tls.key",
    "--client-ca-file=pki/ca.crt",
    "--anonymous-auth=false",
    "--token-auth-file=pki/tokens.csv",  # Kueue shows its metrics only to the bearer of a token
    "--authorization-mode=AlwaysAllow",
    "--service-account-issuer=https://kubernetes.default.svc.cluster.local",
    "--service-account-key-file=pki/tokens.key",
    "--service-account-signing-key-file=pki/tokens.key",
    # On etcd 3.4.16 these three end in "Too large resource version".
    "--feature-gates=WatchList=false,SizeBasedListCostEstimate=false,DetectCacheInconsistency=false",
    # Files hold no service account, and a pod that stands for another has no security context.
    "--disable-admission-plugins=ServiceAccount,PodSecurity",
    "--runtime-config=resource.k8s.io/v1beta1=true,resource.k8s.io/v1beta2=true",
    "--watch-cache=false",
    "--delete-collection-workers=8",
    "--enable-priority-and-fairness=false",
    "--profiling=false",
)
# It is only asked whether a pod fits, so it neither ranks the nodes nor preempts.
_FILTERS_ONLY = {point: {"disabled": [{"name": "*"}]} for point in ("postFilter", "preScore", "score")}


class PrivatePlane:
    """`folder` is empty and private. `release` is Kueue's, such as 0.19."""

    def __init__(self, folder: Path, release: str, say: Say) -> None:
        self._folder, self._say = folder, say
        self._stack = next(one for one in RELEASES if build.versions(one)["kueue"].startswith(f"{release}."))
        self._children, self._store = Children(folder), store.Store(folder)
        self._server = f"https://127.0.0.1:{self._children.port('apiserver')}"
        self._authority = Authority(folder / "pki", ["127.0.0.1"], self._server)
        self._operators: list[str] = []
        self._errors: dict[tuple[str, str], list[str]] = defaultdict(list)
        self._log_read = 0
        self.kubeconfig, self.context = self._authority.kubeconfig("admin"), CONTEXT
        self.kueue_version = build.versions(self._stack)["kueue"]
        self.kueue_api = RELEASES[self._stack].kueue_api
        self.integrated = build.integrated_kinds(self._stack)
        self._token = secrets.token_hex()
        (folder / "pki/tokens.csv").write_text(f"{self._token},mlconform,mlconform\n")
        tls = ssl.create_default_context(cafile=folder / "pki/ca.crt")
        tls.load_cert_chain(folder / "pki/admin.pem")
        self._http = httpx.Client(base_url=self._server, verify=tls, trust_env=False, timeout=60)

    def launch(self, kinds: Collection[str], versions: Collection[str]) -> None:
        """Starts the API server with the CRDs of Kueue and of these kinds of job, and does not wait for it.

        Each CRD serves its own version and these `apiVersion`s.
        """
        kubernetes.require_supported_machine()
        self._programs = kubernetes.install(self._say)
        self._operators = [name for name in _OPERATORS if set(build.PINNED[name].jobs) & set(kinds)]
        self._built = build.build(self._stack, self._say, ["kueue", *self._operators]) / "bin"
        self._kueue = build.kueue_without_root(self._stack, self._say)
        self._shipped = {
            name: build.shipped_objects(self._stack, name, self._say) for name in ("kueue", *self._operators)
        }
        crds = [one for one in self._shipped["kueue"] if one["kind"] == "CustomResourceDefinition"]
        crds += build.job_crds(self._stack, kinds, self._say)

        self._say(f"Starting Kubernetes {kubernetes.VERSION} and Kueue {self.kueue_version}")
        for link in (self._folder / place for place in _CERTIFICATES):
            link.parent.mkdir(parents=True)
            link.symlink_to(self._authority.folder)
        self._children.spawn("etcd", [self._programs["etcd"], *store.ARGUMENTS], heap_mib=200)
        self._children.wait_ready("etcd", self._store.is_ready)
        port = f"--secure-port={self._children.port('apiserver')}"
        self._children.spawn("apiserver", [self._programs["kube-apiserver"], *_SERVER, port], heap_mib=600)
        # Made through the API, a CRD holds up every create of its first five seconds by two.
        self._crds = [self._established(crd, versions) for crd in crds]
        self._store.put(self._crds)

    def wait_for_server(self) -> None:
        def serves_all() -> bool:
            accept = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
            listing = self._http.get("/apis", headers={"Accept": accept}).raise_for_status().json()
            served = {
                f"{resource['resource']}.{group['metadata']['name']}"
                for group in listing["items"]
                for version in group["versions"]
                for resource in version.get("resources") or ()
            }
            return served >= {crd["metadata"]["name"] for crd in self._crds}

        self._children.wait_ready("apiserver", lambda: self._http.get("/readyz").is_success and serves_all())

    def restore(self, objects: Sequence[Object]) -> None:
        self._store.put(objects)

    def drop(self, objects: Sequence[Object]) -> None:
        self._store.delete(objects)

    def launch_operators(self, unchecked: str) -> None:
        """Registers every webhook, and starts all but Kueue. An object with the label `unchecked` meets none."""
        for name in self._operators:
            self._start(name, self._built / name, _OPERATORS[name])
        # Before their programs answer, so that no request gets past one of which the server has yet to learn.
        for name, shipped in self._shipped.items():
            for body in (one for one in shipped if one["kind"].endswith("WebhookConfiguration")):
                self._register(name, body, unchecked)

    def start_kueue(self, configuration: Object) -> str:
        """Starts or restarts it. Returns its words if it refuses the configuration."""
        # With a kubeconfig of the user's, MultiKueue would reach their clusters and delete jobs there.
        gates = {"MultiKueue": False, "VisibilityOnDemand": False}
        fixed = {"namespace": "kueue-system", "internalCertManagement": {"enable": False}}
        self._start("kueue", self._kueue, merged(configuration, fixed | {"featureGates": gates}))
        self._log_read = 0
        try:
            for name in ("kueue", *self._operators):
                self._children.wait_ready(name, partial(self._is_ready, name))
        except Exited:
            if not (said := [line for line in self._kueue_log() if _ON_SETTINGS.search(line["msg"])]):
                raise
            self._children.stop("kueue")
            return str(said[-1]["error"])
        return ""

    def launch_scheduler(self) -> None:
        settings = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": str(self.kubeconfig), "qps": -1},
            "leaderElection": {"leaderElect": False},
            "profiles": [{"schedulerName": "default-scheduler", "plugins": _FILTERS_ONLY}],
        }
        (self._folder / "scheduler.json").write_text(json.dumps(settings))
        argv: list[str | Path] = [
            self._programs["kube-scheduler"],
            "--config=scheduler.json",
            "--secure-port=0",
        ]
        self._children.spawn("scheduler", argv)

    def reconcile_errors(self) -> Mapping[tuple[str, str], Sequence[str]]:
        """What Kueue has logged of each object that it could not reconcile, by namespace and name."""
        for line in self._kueue_log():
            if line.get("msg") == "Reconciler error":
                self._errors[line.get("namespace", ""), line.get("name", "")].append(line.get("error", ""))
        return self._errors

    def queues_in_progress(self) -> set[str]:
        """The ClusterQueues with a Workload that Kueue's scheduler has yet to admit or set aside."""
        url = f"https://127.0.0.1:{self._children.port('kueue-metrics')}/metrics"
        reply = self._http.get(url, headers={"Authorization": f"Bearer {self._token}"})
        return set(_IN_PROGRESS.findall(reply.raise_for_status().text))

    def require_alive(self) -> None:
        self._children.require_alive()

    def close(self) -> None:
        self._children.close()
        self._store.close()
        self._http.close()

    def _established(self, crd: Object, versions: Collection[str]) -> Object:
        spec, is_kueues = crd["spec"], crd["spec"]["group"] == "kueue.x-k8s.io"
        names = [one["name"] for one in spec["versions"]]
        own = next(one["name"] for one in spec["versions"] if one["storage"])
        wanted = {own, *(name for name in names if f"{spec['group']}/{name}" in versions)}
        spec["versions"] = [one for one in spec["versions"] if one["name"] in wanted]
        if is_kueues and len(wanted) > 1 and spec["names"]["kind"] in RELEASES[self._stack].converted:
            webhook = {"clientConfig": self._client("kueue", "/convert"), "conversionReviewVersions": ["v1"]}
            spec["conversion"] = {"strategy": "Webhook", "webhook": webhook}
        conditions = [
            true_condition("NamesAccepted", "NoConflicts"),
            true_condition("Established", "InitialNamesAccepted"),
        ]
        status = {
            "acceptedNames": spec["names"],
            "storedVersions": [own],
            "conditions": [one | {"lastTransitionTime": "2020-01-01T00:00:00Z"} for one in conditions],
        }
        return crd | {"status": status}

    def _start(self, name: str, program: Path, settings: Object) -> None:
        children = self._children
        webhook = {"host": "127.0.0.1", "port": children.port(f"{name}-webhook")}
        webhook |= {} if name == "trainer" else {"certDir": "pki"}
        metrics = f"127.0.0.1:{children.port('kueue-metrics')}" if name == "kueue" else "0"
        whole = settings | {
            "kind": "Configuration",
            "webhook": webhook,
            "health": {"healthProbeBindAddress": f"127.0.0.1:{children.port(f'{name}-health')}"},
            "metrics": {"bindAddress": metrics},
            "leaderElection": {"leaderElect": False},
            "clientConnection": {"qps": 2000, "burst": 4000},
        }
        (self._folder / f"{name}.json").write_text(json.dumps(whole))
        flags = [f"--config={name}.json", "--zap-log-level=info", "--zap-stacktrace-level=panic"]
        children.spawn(name, [program, *flags], heap_mib=400)

    def _is_ready(self, name: str) -> bool:
        if b"Starting workers" not in self._children.log(name).read_bytes():
            return False
        return self._http.get(f"http://127.0.0.1:{self._children.port(f'{name}-health')}/readyz").is_success

    def _register(self, name: str, body: Object, unchecked: str) -> None:
        webhooks = [
            one
            | {
                "clientConfig": self._client(name, one["clientConfig"]["service"]["path"]),
                "objectSelector": {"matchExpressions": [{"key": unchecked, "operator": "DoesNotExist"}]},
                "timeoutSeconds": 30,
            }
            for one in body["webhooks"]
        ]
        named = body | {"metadata": {"name": f"{name}-{body['metadata']['name']}"}, "webhooks": webhooks}
        self._http.post(path_of(body["apiVersion"], body["kind"]), json=named).raise_for_status()

    def _client(self, name: str, path: str) -> Object:
        url = f"https://127.0.0.1:{self._children.port(f'{name}-webhook')}{path}"
        return {"url": url, "caBundle": self._authority.bundle}

    def _kueue_log(self) -> list[Object]:
        """The whole lines that are new."""
        with self._children.log("kueue").open("rb") as log:
            log.seek(self._log_read)
            text = log.read().rpartition(b"\n")[0]
        self._log_read += len(text) + bool(text)
        return [json.loads(line) for line in text.splitlines() if line.startswith(b'{"level":"error"')]
