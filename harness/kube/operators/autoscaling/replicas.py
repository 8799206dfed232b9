"""A Deployment of accelerator pods that an HPA scales on the requests waiting at them."""

from harness.core.capabilities import Need
from harness.core.cases.footprint import declares
from harness.core.errors import Inconclusive
from harness.core.support.nested import dig
from harness.core.waiting import Overdue
from harness.kube.cleanup.timer import owned_by_timer
from harness.kube.objects import Object, condition, name_of, say_conditions
from harness.kube.operators.autoscaling.keys import AutoscalingKeys
from harness.kube.operators.autoscaling.operator import AutoscalingFacts
from harness.kube.operators.prometheus.scraping import announce
from harness.kube.pods.cluster import Cluster, ClusterFixture
from harness.kube.pods.model_server import PORT, model_server_pod, wait_listening
from harness.kube.pods.pod import Pod
from harness.kube.pods.pod_helper import PodHelper
from harness.kube.pods.spec import Program, as_template

_METRIC = "mlconform_requests_waiting"
PER_POD = 4


@declares(
    needs=[Need.PODS, Need.ACCELERATOR, Need.POD_AUTOSCALER],
    creates=[
        "ConfigMap",
        "Deployment",
        "Service",
        "ServiceMonitor",
        "HorizontalPodAutoscaler",
        "ScaledObject",
        "Job as a timer",
    ],
)
class PodAutoscaler(ClusterFixture):
    """Deploys workloads under an HPA, by whichever metrics API the cluster has."""

    def deploy(self) -> "ScaledWorkload":
        """Create a model server with one replica, which should have two once more than four requests wait."""
        return ScaledWorkload(self._cluster)


class ScaledWorkload:
    """A Deployment under an HPA. `api` is what gives that its metric: `keda`, `custom` or `external`."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._name = cluster, cluster.name("model")
        self.api = cluster.facts.of(AutoscalingFacts).metric_api
        self._metric = cluster.settings.of(AutoscalingKeys).pod_autoscaler.metric or _METRIC
        lasting = {"restartPolicy": "Always", "activeDeadlineSeconds": None}  # a Deployment allows no other
        scraped = self.api != "keda"
        program = Program(accelerator=cluster.accelerator, pod_spec=lasting)
        pod = model_server_pod(cluster, self._name, program, scraped=scraped)
        deployment = cluster.render("model-deployment", self._name, pod=as_template(pod))
        cluster.create(owned_by_timer(cluster, deployment))
        first = wait_listening(cluster, self._name)
        self._caller = PodHelper(cluster, first, "caller")
        values = {"workload": self._name, "per_pod": str(PER_POD)}
        if scraped:
            announce(cluster, self._name)
            cluster.apply(
                "pod-autoscaler", "hpa", metric=self._metric, external=self.api == "external", **values
            )
        else:
            host = str(dig(first.obj, "status", "podIP", default=""))
            url = f"http://{f'[{host}]' if ':' in host else host}:{PORT}/waiting"
            cluster.apply("scaled-object", "hpa", url=url, **values)
            cluster.watch_ours("ScaledObject")
        # KEDA's HPA has its ScaledObject's labels, so this finds either.
        self._scalers = cluster.watch_ours("HorizontalPodAutoscaler")

    def wait_measured(self) -> int:
        """The replicas that the HPA wants, once it has read the metric."""
        cluster = self._cluster

        def active() -> Object | None:
            return self._hpa if condition(self._hpa, "ScalingActive") else None

        try:
            hpa = cluster.wait("the HPA to read the metric", active, "rescale", self._describe)
        except Overdue as overdue:
            said = dig(condition(self._hpa, "ScalingActive", "False"), "message", default="")
            if self.api != "keda" and any(sign in said for sign in ("could not find", "no metrics returned")):
                raise Inconclusive(
                    f"The adapter does not serve {self._metric}. Have the monitoring system scrape the run's "
                    f"namespace and give the adapter a rule for it, or set cluster.pod_autoscaler.metric. {overdue}",
                    code="site_rule",
                ) from None
            raise
        return int(hpa["status"]["desiredReplicas"])

    def wait_scaled_up(self, waiting: int) -> list[Pod]:
        """Keep requests waiting at the first replica until a second one runs."""

        cluster = self._cluster

        def wanted() -> bool:
            cluster.observer.check()
            self._caller.call("hold", waiting)  # again each time, since a cut `exec` lets them go
            return self._desired == 2

        what = f"the HPA to want 2 replicas for {waiting} waiting requests"
        try:
            cluster.observer.poll(
                what, wanted, bool, cluster.deadline("rescale"), describe=lambda _: self._describe()
            )
        except Overdue as overdue:
            raise cluster.observer.unless_gap(overdue) from None
        return cluster.wait_started(self._name, 2, lambda: cluster.live_pods_of(self._name))

    def wait_scaled_down(self) -> None:
        """Let the requests go, and wait until one replica is left."""
        cluster = self._cluster
        self._caller.call("hold", 0)

        def one_left() -> bool:
            return self._desired == 1 and sum(not pod.gone for pod in cluster.pods_of(self._name)) == 1

        cluster.wait("one replica to be left", one_left, "rescale", self._describe)

    @property
    def _hpa(self) -> Object | None:
        return next(iter(list(self._scalers.live.values())), None)

    @property
    def _desired(self) -> int:
        return int(dig(self._hpa, "status", "desiredReplicas", default=0))

    def _describe(self) -> str:
        cluster, hpa = self._cluster, self._hpa
        if hpa is None:
            scaled = cluster.current("ScaledObject", cluster.prefix + "hpa") if self.api == "keda" else None
            return f"no HPA; ScaledObject: {say_conditions(scaled or {})}{cluster.warnings_about(cluster.prefix)}"
        source = "pods" if self.api == "custom" else "external"
        read = dig(hpa, "status", "currentMetrics", 0, source, "current")
        return (
            f"HPA {name_of(hpa)} reads {dig(read, 'averageValue', default='nothing')} a pod and wants {self._desired} "
            f"replicas, of which there are {len(cluster.live_pods_of(self._name))}: {say_conditions(hpa)}"
        )
