"""The setup that some manifests describe."""

from collections.abc import Collection, Iterator, Sequence

from harness.core.errors import UsageError
from harness.core.support.documents import nearest
from harness.kube.inventory.fields import TEXT, vet
from harness.kube.inventory.items import CONFIG_MAP, Inventory, Item, ObjectKind
from harness.kube.operators.kueue.names import QUEUE_LABEL
from harness.queues.findings import Finding, listed, unchecked
from harness.queues.reading.files import read_manifests
from harness.queues.setup import kinds, other_work
from harness.queues.setup.model import QueueSetup, kinds_read, shape_sources
from harness.queues.setup.scheduling import Scheduling, configuration_in


def read_setup(
    paths: Sequence[str], namespace: str | None = None, inference: Collection[str] = ()
) -> tuple[QueueSetup, list[Finding]]:
    """The setup, and what had to be assumed or passed over. `namespace` is for the objects that name none."""
    read = read_manifests(
        paths, [*kinds_read(), CONFIG_MAP, kinds.CONFIGURATION], QUEUE_LABEL, other_work.INTEGRATED
    )
    configuration = configuration_in(read)
    if others := sum(kinds.CONFIGURATION.group not in str(one.body) for one in read.of(CONFIG_MAP)):
        read.ignored[CONFIG_MAP.name] += others
    for item in (item for kind in kinds.QUEUE_KINDS for item in read.of(kind)):
        vet(item.at(), kinds.form_of(item))
        vet(item.at("metadata"), {"name!": TEXT})

    homeless = [
        item
        for item in (*read, *read.others)
        if item.kind.namespaced and not item.namespace and item.kind != CONFIG_MAP
    ]
    homes = {local.namespace for local in read.of(kinds.LOCAL_QUEUE)}
    home = namespace or (len(homes) == 1 and homes.pop()) or "default"
    for item in homeless:
        item.namespace = home
    inventory = _without_repeats(read)
    for item in read.others:
        if other_work.is_queued(item, inventory):
            inventory.others.append(item)
        else:
            inventory.ignored[item.kind.name] += 1
    assumed = list(_unplaced(read))
    ignored = set(read.others) - set(inventory.others)
    homeless = [item for item in homeless if item not in ignored]
    if homeless and not namespace and home != "default":
        why = f"None is given, so {home} is assumed. Pass --namespace to choose it."
        assumed.append(unchecked(f"The namespace of {listed(one.title for one in homeless)}", why))

    names = [item.name for item in inventory.of(kinds.CLUSTER_QUEUE)]
    for name in set(inference) - set(names):
        raise UsageError(
            f"--inference {name}: no such ClusterQueue is among the files. {nearest(name, names)}"
        )
    return QueueSetup(inventory, Scheduling(configuration), inference), assumed


def _unplaced(read: Inventory) -> Iterator[Finding]:
    """A file of many such documents, as a list of patches is, is named once."""
    alike: dict[tuple[str, str, bool], list[int]] = {}
    for one in read.unplaced:
        alike.setdefault((one.file, one.why, one.labelled), []).append(one.line)
    for (file, why, labelled), lines in alike.items():
        place = Item(ObjectKind("", ""), {}, file=file, lines={(): lines[0]}).at()
        what = "Something that cannot be placed" + f", and {len(lines) - 1} more like it" * (len(lines) > 1)
        fix = " Yet it names a queue. Complete it, or render the manifests that it is for." * labelled
        yield unchecked(what, why + fix, place, blocking=labelled)


def _without_repeats(read: Inventory) -> Inventory:
    inventory, first = Inventory(from_files=True), dict[tuple[ObjectKind, str, str], Item]()
    inventory.ignored = read.ignored
    # Two jobs of one name are both judged, but nothing can refer to two queues of one name.
    judged = {source.kind for source in shape_sources()} - {
        kind for one in shape_sources() for kind in one.needs
    }
    for item in (item for item in read if item.kind not in (CONFIG_MAP, kinds.CONFIGURATION)):
        earlier = first.setdefault((item.kind, item.namespace, item.name), item)
        if earlier is not item and _content(earlier) == _content(item):
            continue
        if earlier is not item and item.kind not in judged:
            raise UsageError(
                f"{item.at()}: differs from the one at {earlier.file}:{earlier.at().line}. Check one cluster's "
                "files at a time, and pipe in the output of kustomize or Helm in place of their sources."
            )
        inventory.add(item)
    return inventory


def _content(item: Item) -> object:
    return item.get("metadata", "labels"), {
        key: value for key, value in item.body.items() if key != "metadata"
    }
