"""etcd, the API server, the controller manager and the scheduler; with nodes, also DNS and kube-proxy."""

import json
from dataclasses import dataclass

from harness.lab.cluster import debian
from harness.lab.cluster.api import Api
from harness.lab.cluster.downloads import Programs
from harness.lab.cluster.network import GATEWAY, PODS, SERVICES, Isolated, Loopback
from harness.lab.cluster.pki import Authority
from harness.lab.cluster.services import Service, Services
from harness.lab.supervisor.part import PartContext

_FAST_CLIENT = ("--leader-elect=false", "--secure-port=0", "--kube-api-qps=500", "--kube-api-burst=1000")


@dataclass(frozen=True)
class Site:
    """What every program of the cluster is set up from."""

    ctx: PartContext
    programs: Programs
    network: Loopback
    authority: Authority
    services: Services
    api: Api
    api_port: int

    @property
    def pods(self) -> bool:
        return isinstance(self.network, Isolated)


def describe(site: Site) -> dict[str, Service]:
    etcd_port = site.ctx.free_port()
    core = {
        "etcd": _etcd(site, etcd_port),
        "apiserver": _apiserver(site, etcd_port),
        "controller-manager": _controller_manager(site),
        "scheduler": _scheduler(site),
    }
    if site.pods:
        return core | {"coredns": _coredns(site), "kube-proxy": _kube_proxy(site)}
    return core


def _etcd(site: Site, port: int) -> Service:
    clients, peers = f"http://127.0.0.1:{port}", f"http://127.0.0.1:{site.ctx.free_port()}"
    argv = [
        str(site.programs["etcd"]),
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
    return Service(argv, lambda: site.network.answers(port, "/health"))


def _apiserver(site: Site, etcd_port: int) -> Service:
    if site.pods:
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
        str(site.programs["kube-apiserver"]),
        *where,
        f"--secure-port={site.api_port}",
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
        # On etcd 3.4.16 these three end in "Too large resource version".
        "--feature-gates=WatchList=false,SizeBasedListCostEstimate=false,DetectCacheInconsistency=false",
        "--feature-gates=MutatingAdmissionPolicy=true",
        "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
        # A new node would keep its not-ready taint until the controller manager got round to it.
        "--disable-admission-plugins=TaintNodesByCondition",
        "--enable-priority-and-fairness=false",
        "--profiling=false",
    ]
    return Service(argv, lambda: site.api.get("/readyz"))


def _controller_manager(site: Site) -> Service:
    argv = [
        str(site.programs["kube-controller-manager"]),
        f"--kubeconfig={site.authority.kubeconfig('system:kube-controller-manager')}",
        *_FAST_CLIENT,
        "--root-ca-file=pki/ca.crt",
        "--service-account-private-key-file=pki/tokens.key",
        "--flex-volume-plugin-dir=volume-plugins",
        "--concurrent-namespace-syncs=20",
        "--feature-gates=WatchListClient=false",
        # A busy machine must not lose its nodes.
        "--node-monitor-grace-period=5m",
    ]
    return Service(argv, lambda: site.services.logged("controller-manager", "Caches are synced"))


def _scheduler(site: Site) -> Service:
    kubeconfig = site.authority.kubeconfig("system:kube-scheduler")
    argv = [str(site.programs["kube-scheduler"]), f"--kubeconfig={kubeconfig}", *_FAST_CLIENT]
    return Service(argv, lambda: site.services.logged("scheduler", "Starting Kubernetes Scheduler"))


def _coredns(site: Site) -> Service:
    port = site.ctx.free_port()
    # With no upstream, any other name would be a server failure, which resolvers retry.
    (site.ctx.folder / "Corefile").write_text(f"""
        cluster.local in-addr.arpa {{
            bind {GATEWAY}
            errors
            ready 127.0.0.1:{port}
            kubernetes {{
                kubeconfig pki/{site.authority.kubeconfig("coredns").name}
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
    return Service([site.programs["coredns"]], lambda: site.network.answers(port, "/ready"))


def _kube_proxy(site: Site) -> Service:
    """One serves both nodes: it runs on their gateway, through which all traffic to a Service passes."""
    config = {
        "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
        "kind": "KubeProxyConfiguration",
        "clientConnection": {"kubeconfig": str(site.authority.kubeconfig("system:kube-proxy")), "qps": 100},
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
    (site.ctx.folder / "kube-proxy.json").write_text(json.dumps(config))
    return Service(
        [site.programs["kube-proxy"], "--config=kube-proxy.json", "--v=2"],
        lambda: site.services.logged("kube-proxy", "SyncProxyRules complete"),
        {"PATH": f"{debian.install(site.ctx.say) / 'bin'}:/usr/bin:/bin"},
    )
