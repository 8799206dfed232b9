from harness.core import case, record, step
from harness.nodes import Hardware


@case(
    "C71",
    title="Every device is as fast as it should be",
    seconds=40,
    for_each="whole nodes",
    opt_in="cluster.nodes",
    required_in=["hardware"],
)
def test_speed(hardware: Hardware) -> None:
    """With all of a node's devices loaded at once, the slowest one's matmul rate and memory bandwidth meet
    the target's limits, or else are close to those of the other nodes of its kind, and at least half of what
    its model is known to reach."""
    with step("The node is measured"):
        speed = hardware.speed()
        speed.admit_cpu("The speed of its accelerators")
        record("matmul_tflops", speed.value("matmul_tflops"))
        record("memory_gb_s", speed.value("memory_gb_s"))

    with step("Each device multiplies matrices fast enough"):
        speed.expect_enough("matmul_tflops", "TFLOP/s")

    with step("Each device copies memory fast enough"):
        speed.expect_enough("memory_gb_s", "GB/s")
