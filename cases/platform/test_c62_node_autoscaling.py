from harness.core import case, record, step
from harness.kube.operators.autoscaling.pools import NodePool


@case(
    "C62",
    title="A pending accelerator pod brings a node, which goes when the pod does",
    seconds=50,
    optional_in=["ai-conformance"],
    required_with=["cluster.scale_test"],
    opt_in="cluster.scale_test",
)
def test_node_autoscaling(node_pool: NodePool) -> None:
    """It fills the pool only up to the run's cap on accelerators, and never deletes a node. A node that
    somebody else's pod keeps is an error, not a failure."""
    with step("A pod finds no free accelerator in the pool"):
        record("accelerators_filled", node_pool.fill())

    with step("A new node takes it", metric="time_to_add_node"):
        node = node_pool.wait_grown()
        record("new_node", node.name)

    with step("The node goes when the pod does", metric="time_to_remove_node"):
        node_pool.wait_shrunk(node)
