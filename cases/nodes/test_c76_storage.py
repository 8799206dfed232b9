from harness.core import case, record, step
from harness.nodes import Hardware


@case(
    "C76",
    title="Every node writes and reads the shared volume fast enough",
    seconds=30,
    for_each="nodes on the volume",
    opt_in="cluster.storage_test",
    optional_in=["hardware"],
    required_with=["cluster.storage_test", "limits.C76"],
)
def test_storage(hardware: Hardware) -> None:
    """Each node writes a checkpoint-sized file and reads it back past the page cache, first alone and then
    with all the others at once."""
    with step("The node writes a file and reads it back"):
        storage = hardware.storage()
        record("past_the_cache", storage.past_the_cache)
        record("write_gb_s", storage.value("write_gb_s"))
        record("read_gb_s", storage.value("read_gb_s"))
        record("total_write_gb_s", storage.total("write"))
        record("total_read_gb_s", storage.total("read"))

    with step("It reads the bytes that it wrote"):
        storage.expect_same_bytes()

    with step("Alone it is fast enough"):
        storage.expect_enough("write_gb_s", "GB/s in writing")
        storage.expect_enough("read_gb_s", "GB/s in reading")

    with step("All nodes at once are fast enough"):
        storage.expect_total("write")
        storage.expect_total("read")
