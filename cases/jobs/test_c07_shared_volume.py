from harness.core import Need, case, expect, record, step
from harness.kube import Pods, SharedVolume


@case(
    "C7",
    title="An RWX volume is shared between nodes and outlives its pods",
    needs=[Need.TWO_NODES],
    seconds=10,
    required_in=["smoke", "cluster", "acceptance"],
)
def test_shared_volume(pods: Pods, volume: SharedVolume) -> None:
    """One node's writes show on another, a rename is atomic, and the data stays when the pods go."""
    text = f"written for {volume.folder}"

    with step("Pods on two nodes mount the volume"):
        writer, reader = volume.mount("writer"), volume.mount("reader", apart=True)
        record("nodes", f"{writer.pod.node}, {reader.pod.node}")
        assert writer.pod.node != reader.pod.node
        # Looking first gives a client-side cache its chance to remember that the folder is missing.
        expect("The file before it is written", reader.read("new/file"), None)

    with step("One node's write shows on the other", metric="visibility_delay"):
        writer.write("new/file", text)
        volume.wait_visible(reader, "new/file", text)

    with step("A rename is atomic"):
        reads = volume.reads_during_renames(writer, reader)
        record("reads", len(reads))
        expect("The number of torn or missing reads", reads.count("torn") + reads.count("missing"), 0)

    with step("The data outlives its pods"):
        pods.remove(writer.pod, reader.pod)
        expect("The file, read by a new pod", volume.mount("later").read("new/file"), text)
