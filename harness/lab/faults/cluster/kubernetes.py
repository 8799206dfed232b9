"""Ways to break pods, volumes and the control plane."""

from harness.lab.faults.registry import Injection, Injector, about
from harness.lab.faults.tools import add, admission, deadlines, named, python_image, remove, stopped
from harness.lab.lab import Lab

# Long enough for a sound lab on a busy machine, since each case must also pass under them.
REACTS, STARTS = 8, 20

# Indexes that CEL works out, to go inside a patch's quoted path.
_DATA_MOUNT = "' + string(object.spec.containers[0].volumeMounts.map(m, m.name).indexOf('data')) + '"
_DATA_VOLUME = "' + string(object.spec.volumes.map(v, v.name).indexOf('data')) + '"
_ON_THE_VOLUME = "object.spec.?volumes.orValue([]).exists(v, v.name == 'data')"


def image_garbled(role: str) -> Injector:
    @about(f"Admission garbles the image of a `{role}` pod.")
    def inject(lab: Lab) -> Injection:
        garble = add("/spec/containers/0/image", "MIRROR//python")
        with admission(lab, "", "pods", garble, when=named(role)):
            yield {}

    return inject


def never_starts(role: str) -> Injector:
    @about(f"The `{role}` pod is given an init container that never ends.")
    def inject(lab: Lab) -> Injection:
        command = ["sh", "-c", "trap exit TERM; sleep 3600 & wait"]
        hang = {"name": "hang", "image": python_image(lab), "command": command}
        with admission(lab, "", "pods", add("/spec/initContainers", [hang]), when=named(role)):
            yield deadlines(start=STARTS)

    return inject


def read_only_volume(role: str) -> Injector:
    @about(f"The `{role}` pod's volume is mounted read-only.")
    def inject(lab: Lab) -> Injection:
        read_only = add(f"/spec/containers/0/volumeMounts/{_DATA_MOUNT}/readOnly", True)
        with admission(lab, "", "pods", read_only, when=f"{named(role)} && {_ON_THE_VOLUME}"):
            yield {}

    return inject


def later_pods_get_an_empty_volume(lab: Lab) -> Injection:
    """A pod that comes after the others finds an empty volume."""
    empty = (
        remove(f"/spec/volumes/{_DATA_VOLUME}/persistentVolumeClaim"),
        add(f"/spec/volumes/{_DATA_VOLUME}/emptyDir", {}),
    )
    with admission(lab, "", "pods", *empty, when=named("later")):
        yield {}


def split_volumes(lab: Lab) -> Injection:
    """Each node has its own folder."""
    with lab.switch("cluster", "split-volumes"):
        yield deadlines(visible=2)


def pinned_to_one_node(lab: Lab) -> Injection:
    """Admission replaces training's own placement with one fixed node."""
    pin = (add("/spec/affinity", {}), add("/spec/nodeSelector", {"kubernetes.io/hostname": "node-1"}))
    with admission(lab, "", "pods", *pin, when=named("training")):
        yield {}


def no_device(lab: Lab) -> Injection:
    """The nodes are said to have devices, and the pod sees none."""
    yield {"cluster": {"accelerator": {"counted_only": False}}}


def dns_down(lab: Lab) -> Injection:
    """Cluster DNS is down."""
    with stopped(lab, "coredns"):
        yield deadlines(rendezvous=REACTS)


def no_garbage_collection(lab: Lab) -> Injection:
    """Garbage collection is off."""
    lab.control(
        "cluster", "restart", name="controller-manager", extra_args=["--enable-garbage-collector=false"]
    )
    try:
        yield deadlines(evict=REACTS)
    finally:
        lab.control("cluster", "restart", name="controller-manager")
