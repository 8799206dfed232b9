from harness.core import Need, case, expect, step
from harness.hotload.session import Hotload


@case(
    "C31",
    title="The storage credentials list, read and write the snapshot prefix",
    needs=[Need.HOTLOAD_STORAGE],
    creates=["snapshot"],
    seconds=1,
    required_in=["hosted", "acceptance"],
)
def test_storage_access(hotload: Hotload) -> None:
    """A trainer with these keys can publish checkpoints, large ones too, and clear them away."""
    folder = hotload.publish.trial()

    with step("The prefix can be listed"):
        expect("The listing of a new folder", folder.names(), [])

    with step("An object can be written, and reads back the same"):
        written = folder.write("small")
        expect("The object's SHA-256", folder.read("small"), written)

    with step("A multipart upload reads back the same", metric="multipart"):
        written = folder.write("large", multipart=True)
        expect("The object's SHA-256", folder.read("large"), written)

    with step("Both objects are listed, and no upload is left open"):
        expect("The listing", sorted(folder.names()), ["large", "small"])
        expect("The list of open uploads", folder.open_uploads(), [])

    with step("They can be deleted"):
        folder.clear()
