from harness.core import Need, case, expect, not_checked, step
from harness.hotload import HostedHotload


@case(
    "C31",
    title="The storage credentials list, read and write the snapshot prefix",
    needs=[Need.HOTLOAD_CONTROL_PLANE],
    seconds=1,
    required_in=["hosted", "acceptance"],
)
def test_storage_access(hotload: HostedHotload) -> None:
    """A trainer with these keys can publish checkpoints, large ones too, and they can be cleared away."""
    folder = hotload.publish.trial()

    with step("The prefix can be listed"):
        expect("The listing of a new folder", folder.names(), [])

    if reason := folder.why_no_cleanup():
        with step("An upload can be begun and aborted"):
            folder.try_without_a_trace()
        not_checked("Writing objects and reading them back", reason)
        return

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
