"""The Gateway API's kinds, probe and permissions."""

from collections.abc import Iterator
from dataclasses import dataclass

from harness.core.capabilities import Capability, Need, State, absent, present
from harness.core.cases.catalog import CaseSpec
from harness.core.errors import Missing
from harness.core.support.nested import dig
from harness.core.target.cluster import ClusterSection
from harness.kube.api.discovery import Kind
from harness.kube.api.rights import MAKE
from harness.kube.case.render import quoted
from harness.kube.inspection import Inspection
from harness.kube.objects import Object, condition, name_of, namespaced_name, say_conditions
from harness.kube.operator import Grant, Operator
from harness.kube.operators.gateway.keys import GatewayKeys

GROUP = "gateway.networking.k8s.io"
_INSTALL = "Install the Gateway API and a controller for it, such as Istio, Traefik or Envoy Gateway."
# These serve every Gateway from what runs already. Others, such as Istio, make a Deployment for each.
_MAKE_NO_PODS = ("traefik.io/gateway-controller", "io.cilium/gateway-controller", "networking.gke.io/gateway")


@dataclass(slots=True)
class GatewayFacts:
    runs_pods: bool = False  # whether a new Gateway may get pods from its controller


def listener_of(gateway: Object, wanted: str | None) -> Object | None:
    listeners = [each for each in gateway["spec"]["listeners"] if wanted in (None, each["name"])]
    return next((each for kind in ("HTTP", "HTTPS") for each in listeners if each["protocol"] == kind), None)


def _choices(inspection: Inspection) -> tuple[list[str], list[str]]:
    gateways = list(map(namespaced_name, inspection.listed("Gateway")))
    return gateways[:10], [name_of(each) for each in inspection.listed("GatewayClass")]


def _gateway(inspection: Inspection) -> Capability:
    """The server has the Gateway API, and the target names a Gateway or a class that exists."""
    if GROUP not in inspection.facts.served:
        return absent(Need.GATEWAY, f"The server has no {GROUP}/v1", _INSTALL)
    if settings := inspection.settings.of(GatewayKeys).gateway:
        if settings.name:
            return _named(inspection, settings.name, settings.listener)
        return _class(inspection, settings.class_name)
    gateways, classes = _choices(inspection)
    if not classes and "GatewayClass" not in inspection.hidden:
        return absent(Need.GATEWAY, "The server has no GatewayClass", _INSTALL)
    remedy = (
        f"Set its name to a Gateway that may carry a test route (found: {', '.join(gateways) or 'none'}), or its "
        f"class_name for a new one, which may get a public address (found: {', '.join(classes) or 'none'})."
    )
    return absent(Need.GATEWAY, "The target sets no cluster.gateway", remedy, Missing.NOT_CONFIGURED)


def _class(inspection: Inspection, name: str | None) -> Capability:
    facts = inspection.facts.of(GatewayFacts)
    facts.runs_pods = True  # also where this user may not read the class
    if not (found := inspection.get("GatewayClass", None, name)):
        evidence = f"The server has no GatewayClass {name}"
        return absent(Need.GATEWAY, evidence, "Correct cluster.gateway.class_name.")
    evidence = f"GatewayClass {name} of {found['spec']['controllerName']}"
    if not condition(found, "Accepted"):
        evidence += f" is not accepted: {say_conditions(found)}"
        return Capability(str(Need.GATEWAY), State.DEAD, evidence)
    facts.runs_pods = found["spec"]["controllerName"] not in _MAKE_NO_PODS
    return present(Need.GATEWAY, f"{evidence}, for a new Gateway")


def _named(inspection: Inspection, name: str, wanted: str | None) -> Capability:
    namespace, _, bare = name.partition("/")
    if not (found := inspection.get("Gateway", namespace, bare)):
        return absent(Need.GATEWAY, f"The server has no Gateway {name}", "Correct cluster.gateway.name.")
    if not (listener := listener_of(found, wanted)):
        evidence = f"Gateway {name} has no listener {f'{wanted} ' if wanted else ''}for HTTP or HTTPS"
        return absent(Need.GATEWAY, evidence, "Correct cluster.gateway.", Missing.NOT_CONFIGURED)
    allowed = dig(listener, "allowedRoutes", "namespaces", "from", default="Same")
    if allowed == "Same" and namespace != inspection.settings.namespace:
        evidence = f"Listener {listener['name']} of Gateway {name} takes routes only from its own namespace"
        remedy = "Name another under cluster.gateway, or set cluster.namespace to that one."
        return absent(Need.GATEWAY, evidence, remedy, Missing.NOT_CONFIGURED)
    class_name = found["spec"]["gatewayClassName"]
    return present(Need.GATEWAY, f"Listener {listener['name']} of Gateway {name} ({class_name})")


def _grants(case: CaseSpec, settings: ClusterSection) -> Iterator[Grant]:
    gateway = settings.of(GatewayKeys).gateway
    if Need.GATEWAY in case.needs:
        yield Grant("Pod", "get create", "exec")
        if gateway and gateway.name:
            namespace, _, name = gateway.name.partition("/")
            yield Grant("Gateway", "get", name=name, namespace=namespace)
        else:
            yield Grant("GatewayClass", "get list", optional=True)
            yield Grant("Job", MAKE, optional=not gateway)  # a Gateway may bill, so it must have its timer


def _lent(case: CaseSpec, settings: ClusterSection) -> list[str]:
    gateway = settings.of(GatewayKeys).gateway
    return ["Gateway"] if gateway and gateway.name else []


def _first_target(inspection: Inspection) -> Iterator[str]:
    gateways, classes = _choices(inspection)
    if classes:
        yield "# For C60. A route is added to an existing Gateway; a new one may get a public address that bills."
        if gateways:
            yield f"# gateway: {{name: {quoted(gateways[0])}}}  # of {', '.join(gateways)}"
        yield f"# gateway: {{class_name: {quoted(classes[0])}}}  # of {', '.join(classes)}"


OPERATOR = Operator(
    keys=GatewayKeys,
    kinds=[
        Kind("HTTPRoute", GROUP, "httproutes", wave=0),
        Kind("Gateway", GROUP, "gateways", wave=1),
        Kind("GatewayClass", GROUP, "gatewayclasses", namespaced=False),
    ],
    speaks=lambda settings: {GROUP: ("v1",)},
    probes={Need.GATEWAY: _gateway},
    grants=_grants,
    lent=_lent,
    first_target=_first_target,
)
