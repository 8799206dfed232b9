"""etcd, the API server, the controller manager and the scheduler; with nodes, also DNS and kube-proxy."""

import json
from dataclasses import dataclass

from harness.lab.cluster.api import LabApi
from harness.lab.cluster.daemons import EVERY_GROUP, Daemon, Daemons
from harness.lab.cluster.network import GATEWAY, PODS, SERVICES, Isolated, Loopback
from harness.lab.cluster.pki import Authority
from harness.lab.install import debian
from harness.lab.install.kubernetes import KubernetesPrograms
from harness.lab.supervisor.part import PartContext

_FAST_CLIENT = ("--leader-elect=false", "--secure-port=0", "--kube-api-qps=500", "--kube-api-burst=1000")


@dataclass(frozen=True)
class ControlPlane:
    """What every program of the cluster is set up from."""

    ctx: PartContext
    programs: KubernetesPrograms
    network: Loopback
    authority: Authority
    daemons: Daemons
    api: LabApi
    api_port: int

    @property
    def pods(self) -> bool:
        return isinstance(self.network, Isolated)


def describe(plane: ControlPlane) -> dict[str, Daemon]:
    etcd_port = plane.ctx.free_port()
    core = {
        "etcd": _etcd(plane, etcd_port),
        "apiserver": _apiserver(plane, etcd_port),
        "controller-manager": _controller_manager(plane),
        "scheduler": _scheduler(plane),
    }
    if plane.pods:
        return core | {"coredns": _coredns(plane), "kube-proxy": _kube_proxy(plane)}
    return core


def _etcd(plane: ControlPlane, port: int) -> Daemon:
    clients, peers = f"http://127.0.0.1:{port}", f"http://127.0.0.1:{plane.ctx.free_port()}"
    argv = [
        str(plane.programs["etcd"]),
        "--data-dir=etcd",
        f"--listen-client-urls={clients}",
        f"--advertise-client-urls={clients}",
        f"--listen-peer-urls={peers}",
        f"--initial-advertise-peer-urls={peers}",
        f"--initial-cluster=default={peers}",
        "--heartbeat-interval=50",
        "--election-timeout=250",
        "--unsafe-no-fsync",
        "--logger=zap",
        "--log-level=error",
    ]
    return Daemon(argv, lambda: plane.network.answers(port, "/health"))


def _apiserver(plane: ControlPlane, etcd_port: int) -> Daemon:
    plane.authority.kubeconfig("front-proxy", "mlconform")
    if plane.pods:
        where = [
            "--bind-address=0.0.0.0",
            f"--advertise-address={GATEWAY}",
            "--endpoint-reconciler-type=master-count",
        ]
    else:
        where = [
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
        ]
    argv = [
        str(plane.programs["kube-apiserver"]),
        *where,
        f"--secure-port={plane.api_port}",
        f"--etcd-servers=http://127.0.0.1:{etcd_port}",
        f"--service-cluster-ip-range={SERVICES}",
        "--tls-cert-file=pki/tls.crt",
        "--tls-private-key-file=pki/tls.key",
        "--client-ca-file=pki/ca.crt",
        "--authorization-mode=Node,RBAC",
        "--service-account-issuer=https://kubernetes.default.svc.cluster.local",
        "--service-account-key-file=pki/tokens.key",
        "--service-account-signing-key-file=pki/tokens.key",
        "--kubelet-certificate-authority=pki/ca.crt",
        "--kubelet-client-certificate=pki/admin.pem",
        "--kubelet-client-key=pki/admin.pem",
        "--kubelet-preferred-address-types=InternalIP",
        # For aggregated APIs, such as those of metrics.
        "--requestheader-client-ca-file=pki/ca.crt",
        "--requestheader-allowed-names=front-proxy",
        "--requestheader-username-headers=X-Remote-User",
        "--requestheader-group-headers=X-Remote-Group",
        "--requestheader-extra-headers-prefix=X-Remote-Extra-",
        "--proxy-client-cert-file=pki/front-proxy.pem",
        "--proxy-client-key-file=pki/front-proxy.pem",
        # On etcd 3.4.16 these three end in "Too large resource version".
        "--feature-gates=WatchList=false,SizeBasedListCostEstimate=false,DetectCacheInconsistency=false",
        "--feature-gates=MutatingAdmissionPolicy=true",
        "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
        # A new node would keep its not-ready taint until the controller manager got round to it.
        "--disable-admission-plugins=TaintNodesByCondition",
        "--enable-priority-and-fairness=false",
        "--profiling=false",
    ]
    return Daemon(argv, lambda: plane.api.get("/readyz"))


def _controller_manager(plane: ControlPlane) -> Daemon:
    argv = [
        str(plane.programs["kube-controller-manager"]),
        f"--kubeconfig={plane.authority.kubeconfig('system:kube-controller-manager')}",
        *_FAST_CLIENT,
        "--root-ca-file=pki/ca.crt",
        "--service-account-private-key-file=pki/tokens.key",
        "--flex-volume-plugin-dir=volume-plugins",
        "--concurrent-namespace-syncs=20",
        "--feature-gates=WatchListClient=false",
        # A busy machine must not lose its nodes.
        "--node-monitor-grace-period=5m",
    ]
    return Daemon(
        argv,
        lambda: plane.daemons.logged("controller-manager", "Caches are synced"),
        restart_for=[EVERY_GROUP],
    )


def _scheduler(plane: ControlPlane) -> Daemon:
    kubeconfig = plane.authority.kubeconfig("system:kube-scheduler")
    argv = [str(plane.programs["kube-scheduler"]), f"--kubeconfig={kubeconfig}", *_FAST_CLIENT]
    return Daemon(argv, lambda: plane.daemons.logged("scheduler", "Starting Kubernetes Scheduler"))


def _coredns(plane: ControlPlane) -> Daemon:
    port = plane.ctx.free_port()
    # With no upstream, any other name would be a server failure, which resolvers retry.
    (plane.ctx.folder / "Corefile").write_text(f"""
        cluster.local in-addr.arpa {{
            bind {GATEWAY}
            errors
            ready 127.0.0.1:{port}
            kubernetes {{
                kubeconfig pki/{plane.authority.kubeconfig("coredns").name}
                pods insecure
                ttl 0
            }}
        }}
        . {{
            bind {GATEWAY}
            template ANY ANY {{
                rcode NXDOMAIN
            }}
        }}
    """)
    return Daemon([plane.programs["coredns"]], lambda: plane.network.answers(port, "/ready"))


def _kube_proxy(plane: ControlPlane) -> Daemon:
    """One serves all nodes: it runs on their gateway, through which all traffic to a Service passes."""
    config = {
        "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
        "kind": "KubeProxyConfiguration",
        "clientConnection": {"kubeconfig": str(plane.authority.kubeconfig("system:kube-proxy")), "qps": 100},
        "hostnameOverride": "node-1",
        "clusterCIDR": PODS,
        "oomScoreAdj": 0,
        "mode": "iptables",
        "iptables": {
            "masqueradeAll": True,
            "minSyncPeriod": "100ms",
            "syncPeriod": "5m",
            "localhostNodePorts": False,
        },
        # Zeros leave the machine's connection tracking as it is.
        "conntrack": {"maxPerCore": 0, "min": 0, "tcpEstablishedTimeout": "0s", "tcpCloseWaitTimeout": "0s"},
    }
    (plane.ctx.folder / "kube-proxy.json").write_text(json.dumps(config))
    return Daemon(
        [plane.programs["kube-proxy"], "--config=kube-proxy.json", "--v=2"],
        lambda: plane.daemons.logged("kube-proxy", "SyncProxyRules complete"),
        {"PATH": f"{debian.install(plane.ctx.say) / 'bin'}:/usr/bin:/bin"},
    )
