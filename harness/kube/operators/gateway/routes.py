"""An HTTPRoute in front of two model servers, and the requests that a pod sends through it."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from harness.core.capabilities import Need
from harness.core.cases.footprint import declares
from harness.core.errors import Failure, Inconclusive
from harness.core.support.nested import dig
from harness.core.timeline import not_checked
from harness.core.waiting import Overdue
from harness.kube.case.placeholder import observation
from harness.kube.cleanup.timer import owned_by_timer
from harness.kube.objects import Object, condition, name_of, say_conditions
from harness.kube.operators.gateway import split
from harness.kube.operators.gateway.keys import GatewayKeys, GatewaySettings
from harness.kube.operators.gateway.operator import listener_of
from harness.kube.pods.cluster import Cluster
from harness.kube.pods.model_server import Destination, expose, model_server_pod, wait_listening
from harness.kube.pods.pod_helper import PodHelper
from harness.kube.pods.single import Pods
from harness.kube.pods.spec import Program

HEADER = "OpenAI-Project"
_BATCH = 100
_SETTLED = 200  # answers in a row, since a gateway's replicas learn of a route one after another


@declares(
    needs=[Need.PODS, Need.GATEWAY],
    creates=["ConfigMap", "Pod", "Service", "Gateway", "HTTPRoute", "Job as a timer"],
    changes=["HTTPRoute"],
)
class Gateways:
    """Starts model servers, and routes to them through the target's Gateway."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._caller: PodHelper | None = None

    def serve(self, *parts: str) -> None:
        """Start a model server for each name, and see that a pod reaches them directly, so that only the
        gateway can be blamed later.
        """
        cluster = self._cluster
        names = [cluster.name(part) for part in parts]
        for name in names:
            cluster.create(model_server_pod(cluster, name, Program()))
            expose(cluster, name)
        self._caller = PodHelper(
            cluster, Pods(cluster).start("caller", Program(helpers=["caller"])), "caller"
        )
        for name in names:
            wait_listening(cluster, name)
            self._reach(self._caller, name)

    def route(self, weights: Mapping[str, int], *, by_header: str) -> "Route":
        """After `serve`: create a route. A request whose header names `by_header` goes to that server, and
        any other by the weights.
        """
        assert self._caller, "Call serve first"
        return Route(self._cluster, self._caller, weights, by_header)

    def _reach(self, caller: PodHelper, name: str) -> None:
        cluster = self._cluster
        to = Destination(f"{name}.{cluster.namespace}.svc").for_caller(cluster)
        what, deadline = f"Service {name} to answer", cluster.deadline("payload")
        try:
            cluster.observer.poll(
                what, lambda: caller.call("send", to, 1, {}), lambda seen: seen == [name], deadline
            )
        except Overdue as overdue:
            message = f"A pod cannot reach the servers even without the gateway. {overdue}"
            raise Inconclusive(message) from None


class Route:
    """An HTTPRoute, and a pod that sends requests through it."""

    def __init__(self, cluster: Cluster, caller: PodHelper, weights: Mapping[str, int], picked: str) -> None:
        self._cluster, self._caller, self._weights, self._picked = cluster, caller, weights, picked
        self._name = cluster.name("route")
        self._streamed: list[str] = []
        self._parent, self._to = _front_door(cluster, self._name)
        self._obj = cluster.create(self._manifest())

    def wait_carrying(self) -> None:
        """Wait until it is accepted, and then answers steadily."""
        cluster, answers = self._cluster, list[str]()
        cluster.watch_ours("HTTPRoute")
        cluster.wait("the route to be accepted", self._accepted, "route", self._describe)

        def latest() -> list[str]:
            answers.extend(self._send(_BATCH // 4))
            return answers[-_SETTLED:]

        def settled(seen: list[str]) -> bool:
            return len(seen) == _SETTLED and not self._failures(seen)

        self._poll(f"{_SETTLED} answers in a row through {self._to.address}:{self._to.port}", latest, settled)

    @observation
    def measure_split(self) -> float:
        """Send 1,000 requests, and fail unless each server gets its share to within 60. Returns the first
        server's, in percent.
        """
        answers = self._sample(split.SAMPLE)
        if not split.fits(Counter(answers), self._weights):
            expected, observed = split.bounds(self._weights), split.tally(answers)
            message = f"With the weights {dict(self._weights)}, the answers were {observed}."
            raise Failure(f"{message} {self._describe()}", expected=expected, observed=observed)
        return self._first_share(answers)

    @observation
    def answers_with_header(self, count: int) -> dict[str, int]:
        """Send requests with the header, and count the answers of each server."""
        return dict(Counter(self._sample(count, {HEADER: self._cluster.prefix + self._picked})))

    def reweigh(self, weights: Mapping[str, int]) -> float:
        """Change the weights under steady traffic, and see it follow. Returns the first server's new share."""
        cluster = self._cluster
        self._caller.call("stream", self._to.for_caller(cluster))
        self._poll("traffic to flow", self._read_stream, lambda seen: len(seen) >= _BATCH // 4)
        self._weights = weights
        rules = self._manifest()["spec"]["rules"]
        cluster.change("PATCH", "HTTPRoute", self._name, {"spec": {"rules": rules}})

        def latest() -> list[str]:
            return [answer for answer in self._read_stream() if answer in weights][-split.SAMPLE :]

        def follows(seen: list[str]) -> bool:
            return len(seen) == split.SAMPLE and split.fits(Counter(seen), weights)

        what = f"the last {split.SAMPLE} answers to be {split.bounds(weights)}"
        return self._first_share(self._poll(what, latest, follows))

    @observation
    def confirm_none_dropped(self) -> int:
        """End the traffic that `reweigh` began, and fail if a request got no answer. Returns how many were sent."""
        answers = self._read_stream(go_on=False)
        if failures := self._failures(answers):
            observed = split.tally(failures)
            message = f"{len(failures)} of {len(answers)} requests got {observed}. {self._describe()}"
            raise Failure(message, expected="every request is answered", observed=observed)
        return len(answers)

    @observation
    def _first_share(self, answers: Sequence[str]) -> float:
        return 100 * answers.count(next(iter(self._weights))) / len(answers)

    def _failures(self, answers: Sequence[str]) -> list[str]:
        return [answer for answer in answers if answer not in self._weights]

    def _send(self, count: int, headers: Mapping[str, str] | None = None) -> list[str]:
        answers = self._caller.call("send", self._to.for_caller(self._cluster), count, headers or {})
        return [self._cluster.part_of(answer) for answer in answers]

    def _sample(self, count: int, headers: Mapping[str, str] | None = None) -> list[str]:
        answers: list[str] = []
        while len(answers) < count:
            self._cluster.case.timeline.guard()
            answers += self._send(min(_BATCH, count - len(answers)), headers)
            if failures := self._failures(answers):
                self._cluster.observer.check()
                message = f"A request through the gateway got {failures[0]}. {self._describe()}"
                raise Failure(message, expected="a model server's answer", observed=failures[0])
        return answers

    def _read_stream(self, go_on: bool = True) -> list[str]:
        more = self._caller.call("streamed", len(self._streamed), go_on)
        if more is None:
            raise Inconclusive("The connection to the calling pod was cut, and its traffic with it.")
        self._streamed += map(self._cluster.part_of, more)
        return self._streamed

    def _poll(
        self, what: str, read: Callable[[], list[str]], until: Callable[[list[str]], bool]
    ) -> list[str]:
        def describe(seen: list[str]) -> str:
            return f"{split.tally(seen)}; {self._describe()}"

        deadline = self._cluster.deadline("route")
        return self._cluster.observer.poll(what, read, until, deadline, describe=describe, longest_pause=1)

    def _status(self) -> Object:
        parents = dig(self._cluster.current("HTTPRoute", self._name), "status", "parents", default=[])
        return {"status": parents[0] if parents else {}}

    def _describe(self) -> str:
        return f"HTTPRoute {self._name}: {say_conditions(self._status())}{self._cluster.warnings_about(self._name)}"

    def _accepted(self) -> bool:
        status = self._status()
        if dig(condition(status, "Accepted", "False"), "reason") == "NotAllowedByListeners":
            remedy = "Give the run's namespace the labels that the listener selects, with cluster.namespace_labels."
            message = f"The Gateway takes no route from here. {self._describe()}. {remedy}"
            raise Inconclusive(message, code="site_rule")
        return bool(condition(status, "Accepted") and condition(status, "ResolvedRefs"))

    def _manifest(self) -> Object:
        prefix = self._cluster.prefix
        return self._cluster.render(
            "http-route",
            self._name,
            parent=self._parent,
            host=self._to.host,
            path=f"/{self._name}",
            weights={prefix + part: weight for part, weight in self._weights.items()},
            header=HEADER,
            picked=prefix + self._picked,
        )


def host_for(listener: Object, route: str) -> str:
    """A name of the route's own, unless the listener allows only one."""
    allowed: str = listener.get("hostname", "*.mlconform.invalid")
    return allowed.replace("*", route)


def _front_door(cluster: Cluster, route: str) -> tuple[Object, Destination]:
    """The route's parent, and where to send its requests."""
    settings = cluster.settings.of(GatewayKeys).gateway
    assert settings
    gateway = _existing(cluster, settings, settings.name) if settings.name else _new(cluster, settings, route)
    listener = listener_of(gateway, settings.listener if settings.name else None)
    if listener is None:
        raise Inconclusive(f"Gateway {name_of(gateway)} has no listener for HTTP or HTTPS any more.")
    namespace = gateway["metadata"]["namespace"]
    parent = {"name": name_of(gateway), "namespace": namespace, "sectionName": listener["name"]}
    stated = dig(gateway, "status", "addresses", 0, "value", default="")
    to = Destination(stated, listener["port"], host_for(listener, route), f"/{route}/v1/completions")
    if settings.address:
        host, _, port = settings.address.rpartition(":")
        host, port = (host, port) if port.isdigit() and host else (settings.address, str(to.port))
        to = replace(to, address=host.strip("[]"), port=int(port))
    if tls := listener["protocol"] == "HTTPS":
        not_checked("The listener's certificate", "The requests are sent without verifying it.")
    return parent, replace(to, tls=tls)


def _is_open(settings: GatewaySettings, gateway: Object | None) -> bool:
    """With no load balancer it has no address, and may never be Programmed. The target then says where it is."""
    if settings.address:
        return bool(condition(gateway, "Accepted"))
    return bool(condition(gateway, "Programmed") and dig(gateway, "status", "addresses"))


def _say_gateway(gateway: Object | None) -> str:
    listeners = [say_conditions({"status": each}) for each in dig(gateway, "status", "listeners", default=[])]
    words = "; its listener: ".join([say_conditions(gateway or {}), *listeners])
    has_address = dig(gateway, "status", "addresses")
    return words if has_address else f"{words}; it has no address (see cluster.gateway.address)"


def _existing(cluster: Cluster, settings: GatewaySettings, name: str) -> Object:
    namespace, _, bare = name.partition("/")

    def read() -> Object:
        return cluster.client.send("GET", cluster.routes.path("Gateway", namespace, bare))

    what, deadline = f"Gateway {name} to have an address", cluster.deadline("route")
    cluster.observer.poll(what, read, lambda seen: _is_open(settings, seen), deadline, describe=_say_gateway)
    return read()


def _new(cluster: Cluster, settings: GatewaySettings, route: str) -> Object:
    """A load balancer may bill, so a timer owns it."""
    name, host = cluster.name("gateway"), host_for({}, route)
    manifest = cluster.render("gateway", name, class_name=settings.class_name, port=settings.port, host=host)
    created = cluster.create(owned_by_timer(cluster, manifest))
    cluster.watch_ours("Gateway")

    def opened() -> Object | None:
        gateway = cluster.current("Gateway", name)
        if "PortUnavailable" in (words := _say_gateway(gateway)):
            message = f"The class does not offer that port: {words}. Set cluster.gateway.port."
            raise Inconclusive(message, code="site_rule")
        return gateway if _is_open(settings, gateway) else None

    def last_seen() -> str:
        return _say_gateway(cluster.current("Gateway", name)) + cluster.warnings_about(name)

    found = cluster.wait("the new Gateway to have an address", opened, "route", last_seen)
    return created | {"status": found["status"]}
