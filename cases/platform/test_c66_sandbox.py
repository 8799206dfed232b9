from harness.core import case, record, step
from harness.kube.operators.sandbox.kernels import Sandboxes


@case(
    "C66",
    title="A sandboxed pod runs on a kernel that is not the node's",
    seconds=10,
    optional_in=["ai-conformance"],
    opt_in="cluster.platform_services",
)
def test_sandbox(sandboxes: Sandboxes) -> None:
    """The boot id decides, since a virtual machine's kernel may have the same release as the node's."""
    with step("A pod runs in the sandboxed RuntimeClass", metric="time_to_start_sandbox"):
        inside = sandboxes.kernel_inside()
        record("sandbox_kernel", str(inside))

    with step("Its kernel is not that of a plain pod on the same node"):
        outside = sandboxes.kernel_beside(inside)
        record("node_kernel", str(outside))
        sandboxes.confirm_apart(inside, outside)
