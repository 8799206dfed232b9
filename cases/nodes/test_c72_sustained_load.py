from harness.core import case, record, step
from harness.nodes import Hardware


@case(
    "C72",
    title="Under sustained load every device stays right and fast",
    seconds=60,
    for_each="whole nodes",
    opt_in="cluster.nodes",
    required_in=["hardware"],
)
def test_sustained_load(hardware: Hardware) -> None:
    """Each device multiplies the same matrices for minutes. It gives the same product every time, the same as
    the others of its kind, and is nearly as fast in the last third as in the first."""
    with step("The node bears the load"):
        burn = hardware.burn()
        burn.admit_cpu("Its accelerators under load")
        record("speed_kept_percent", burn.value("speed_kept_percent"))

    with step("Each device gives the same product every time"):
        burn.expect_steady_results()

    with step("It is the product that the others give"):
        record("product_digest", burn.expect_agreed_digest())

    with step("No device slows down"):
        burn.expect_enough("speed_kept_percent", "% of its first speed")
