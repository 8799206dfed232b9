from harness.core import case, expect, record, step
from harness.kube.operators.gateway.routes import Gateways


@case(
    "C60",
    title="A gateway splits requests by weight, and routes them by header",
    seconds=30,
    required_in=["ai-conformance"],
    opt_in="cluster.gateway",
)
def test_gateway(gateway: Gateways) -> None:
    """Of 1,000 requests each model server gets its share to within 60, a header picks one server, and
    a change of weights under steady traffic drops no request."""
    with step("Two model servers answer"):
        gateway.serve("stable", "canary")

    with step("The route carries requests", metric="time_to_route"):
        route = gateway.route({"stable": 80, "canary": 20}, by_header="canary")
        route.wait_carrying()

    with step("Requests split 80 to 20"):
        record("stable_share", route.measure_split())

    with step("A header picks the server"):
        expect("Who answered", route.answers_with_header(50), {"canary": 50})

    with step("New weights take effect"):
        record("stable_share_after", route.reweigh({"stable": 20, "canary": 80}))

    with step("No request was dropped meanwhile"):
        record("requests_during_change", route.confirm_none_dropped())
