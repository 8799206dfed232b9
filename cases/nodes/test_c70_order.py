from harness.core import case, record, step
from harness.nodes import Hardware


@case(
    "C70",
    title="The cluster has what was ordered",
    seconds=20,
    for_each="ordered nodes",
    opt_in="cluster.nodes",
    required_in=["hardware"],
)
def test_order(hardware: Hardware) -> None:
    """The nodes, their accelerators, the model and the memory are those of `cluster.order`, and a pod can
    open every device that a node advertises. `C70[ALL]` counts the nodes."""
    with step("The delivery is inspected"):
        delivery = hardware.delivery()

    if delivery.is_whole_order:
        with step("There are as many nodes as were ordered"):
            record("nodes_found", delivery.nodes)
            delivery.expect_nodes()
        return

    with step("The node offers as many accelerators as were ordered"):
        record("accelerators_found", delivery.offered)
        delivery.expect_accelerators()

    with step("A pod can open and compute on each"):
        delivery.expect_usable()

    with step("They are of the ordered model"):
        delivery.expect_model()

    with step("They have the ordered memory"):
        delivery.expect_memory()
