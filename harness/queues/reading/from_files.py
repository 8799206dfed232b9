"""The setup that some manifests describe."""

from collections.abc import Collection, Iterator, Sequence

from harness.core.errors import UsageError
from harness.core.support.documents import nearest
from harness.kube.inventory.objects import CONFIG_MAP, GroupKind, Inventory, KubeObject
from harness.kube.inventory.readers import job_readers
from harness.kube.inventory.schema import TEXT, validate
from harness.kube.inventory.versions import Version
from harness.kube.operators.dra.pod_sets import DEVICE_CLASS
from harness.kube.operators.kueue.config import pods_ready_block
from harness.kube.operators.kueue.names import QUEUE_LABEL
from harness.queues.findings import Finding, listed, unchecked
from harness.queues.model import kinds, other_work, releases
from harness.queues.model.configuration import GATES_RENAMED, SCHEMA, KueueConfig
from harness.queues.model.setup import QueueSetup, kinds_read
from harness.queues.reading.files import ManifestReader, read_manifests
from harness.queues.rule_ids import RuleId

_EXPORT = GroupKind("mlconform.dev", "ClusterState", False)
# HAMi's scheduler hands these out, and no node lists them.
_HAMI = tuple(f"nvidia.com/{name}" for name in ("gpumem", "gpumem-percentage", "gpucores", "priority"))


def read_setup(
    paths: Sequence[str],
    namespace: str | None = None,
    inference: Collection[str] = (),
    *,
    kueue: str | None = None,
    autoscaled: bool = False,
    accept: Collection[str] = (),
    strict: bool = False,
) -> tuple[QueueSetup, list[Finding]]:
    """The setup, and what had to be assumed or passed over. `namespace` is for the objects that name none."""
    accepted = [_rule_id(name) for name in dict.fromkeys(accept)]
    asked = releases.asked_for(kueue) if kueue is not None else ()
    wanted = [*kinds_read(), CONFIG_MAP, kinds.CONFIGURATION, _EXPORT]
    read = read_manifests(paths, wanted, QUEUE_LABEL, other_work.INTEGRATED)
    configuration = _configuration(read)
    if others := sum(kinds.CONFIGURATION.group not in str(one.body) for one in read.of(CONFIG_MAP)):
        read.ignored[CONFIG_MAP.name] += others
    for obj in read.of(*kinds.SETUP_KINDS):
        validate(obj.at(), kinds.schema_of(obj))
        validate(obj.at("metadata"), {"name!": TEXT})

    namespaced = (obj for obj in (*read, *read.others) if obj.kind.namespaced and obj.kind != CONFIG_MAP)
    homeless = [obj for obj in namespaced if not obj.namespace]
    homes = {local.namespace for local in read.of(kinds.LOCAL_QUEUE)}
    home = namespace or (len(homes) == 1 and homes.pop()) or "default"
    for obj in homeless:
        obj.namespace = home
    inventory = _without_repeats(read)
    for obj in read.others:
        if other_work.is_queued(obj, inventory):
            inventory.others.append(obj)
        else:
            inventory.ignored[obj.kind.name] += 1
    assumed = list(_unplaced(read))
    ignored = set(read.others) - set(inventory.others)
    homeless = [obj for obj in homeless if obj not in ignored]
    if homeless and not namespace and home != "default":
        why = f"None is given, so {home} is assumed. Pass --namespace to choose it."
        assumed.append(unchecked(f"The namespace of {listed(one.title for one in homeless)}", why))

    names = [obj.name for obj in inventory.of(kinds.CLUSTER_QUEUE)]
    for name in set(inference) - set(names):
        hint = nearest(name, names)
        raise UsageError(f"--inference {name}: no such ClusterQueue is among the files. {hint}")
    assumed += _unread(read.of(_EXPORT), inventory)
    release, is_exact = _release(read, configuration, asked, assumed)
    backed = (validate(one.at("spec", "extendedResourceName"), TEXT) for one in inventory.of(DEVICE_CLASS))
    setup = QueueSetup(
        inventory,
        KueueConfig(configuration, releases.spelled(release.kueue)),
        inference,
        autoscaled=autoscaled,
        unlisted=[*_HAMI, *filter(None, backed)],
        release=release,
        release_is_exact=is_exact,
        accepted=accepted,
        strict=strict,
    )
    return setup, assumed


def _release(
    read: Inventory, configuration: KubeObject | None, asked: Version, assumed: list[Finding]
) -> tuple[releases.Release, bool]:
    """The one to judge as, and whether it is the user's own. If it is not, `assumed` says so."""
    shown = None if asked else releases.shown_by(read, "kueue")
    exported = (releases.version_of(one.get("versions", "kueue")) for one in read.of(_EXPORT))
    # A gate under its old name shows the last release that took it.
    old_gates = configuration and GATES_RENAMED.keys() & configuration.get("featureGates", default={})
    usual = releases.JUDGED[-2] if old_gates else releases.NEWEST
    version = asked or (shown[0] if shown else next(filter(None, exported), usual.kueue))
    newer = any(one.version == "v1beta2" for one in read.of(*kinds.SETUP_KINDS))
    release = releases.nearest_to(version, needs_v1beta2=newer)
    if not (is_exact := release.kueue[:2] == version[:2]):
        what = f"What is particular to Kueue {releases.spelled(version)}"
        why = f"The files are judged as {release.minor}, the nearest release that is known."
        assumed.append(unchecked(what, why, shown and shown[1]))
    return release, is_exact


def _unread(exports: Sequence[KubeObject], inventory: Inventory) -> Iterator[Finding]:
    """The kinds that `export` was refused, which are not known to be absent."""
    for export in exports:
        unread = validate(export.at("unread"), {}) or {}
        for kind in (one for one in kinds_read() if not inventory.of(one)):
            if words := unread.get(f"{kind.name}.{kind.group}".rstrip(".")):
                inventory.unread[kind] = f"The export could not list {kind.name}: {words}"
                yield unchecked(f"Every {kind.name}, and what hangs on one", inventory.unread[kind])


def _rule_id(name: str) -> RuleId:
    if name not in list(RuleId):
        hint = nearest(name, RuleId, "A finding shows its rule in square brackets.")
        raise UsageError(f"--accept {name}: there is no such rule. {hint}")
    return RuleId(name)


def _configuration(inventory: Inventory) -> KubeObject | None:
    """Kueue's Configuration among files, by itself or in its ConfigMap."""
    for config_map in inventory.of(CONFIG_MAP):
        field = config_map.at("data", "controller_manager_config.yaml")
        # JobSet and Trainer keep theirs under the same key.
        if isinstance(field.value, str) and kinds.CONFIGURATION.group in field.value:
            inner = Inventory(from_files=True)
            text = "\n" * (field.line or 0) + field.value
            ManifestReader(inner, [kinds.CONFIGURATION]).read(text, str(config_map.file))
            for one in inner:
                one.template = config_map.template
                # A Configuration has no metadata, so it is its ConfigMap's annotations that accept a finding.
                one.body["metadata"] = {"annotations": config_map.get("metadata", "annotations")}
                one.lines = {**config_map.lines, **one.lines}
                inventory.add(one)
    if not (found := inventory.of(kinds.CONFIGURATION)):
        return None
    first = found[0]
    if other := next((one for one in found if _content(one) != _content(first)), None):
        fix = "Check one cluster's files at a time."
        raise UsageError(f"{other.at()}: differs from the one at {first.at()}. {fix}")
    validate(first.at(), SCHEMA)
    try:
        pods_ready_block(first.body, None)
    except (ValueError, TypeError):
        timeout = first.at("waitForPodsReady", "timeout")
        raise UsageError(f"{timeout}: must be a duration such as 10m.") from None
    return first


def _unplaced(read: Inventory) -> Iterator[Finding]:
    """A file of many such documents, as a list of patches is, is named once."""
    alike: dict[tuple[str, str, bool], list[int]] = {}
    for one in read.unplaced:
        alike.setdefault((one.file, one.why, one.labelled), []).append(one.line)
    for (file, why, labelled), lines in alike.items():
        place = KubeObject(GroupKind("", ""), {}, file=file, lines={(): lines[0]}).at()
        what = "Something that cannot be placed" + f", and {len(lines) - 1} more like it" * (len(lines) > 1)
        fix = " Yet it names a queue. Complete it, or render the manifests that it is for." * labelled
        yield unchecked(what, why + fix, place, blocking=labelled)


def _without_repeats(read: Inventory) -> Inventory:
    inventory, first = Inventory(from_files=True), dict[tuple[GroupKind, str, str], KubeObject]()
    inventory.ignored = read.ignored
    # Two jobs of one name are both judged, but nothing can refer to two queues of one name.
    referred_to = {kind for reader in job_readers() for kind in reader.needs}
    judged = {reader.kind for reader in job_readers()} - referred_to
    for obj in (obj for obj in read if obj.kind not in (CONFIG_MAP, kinds.CONFIGURATION, _EXPORT)):
        # Each object with a generateName is a new one, however alike they are.
        is_named = obj.get("metadata", "name")
        earlier = first.setdefault((obj.kind, obj.namespace, obj.name), obj) if is_named else obj
        if earlier is not obj and _content(earlier) == _content(obj):
            continue
        if earlier is not obj and obj.kind not in judged:
            raise UsageError(
                f"{obj.at()}: differs from the one at {earlier.file}:{earlier.at().line}. Check one cluster's "
                "files at a time, and pipe in the output of kustomize or Helm in place of their sources."
            )
        inventory.add(obj)
    return inventory


def _content(obj: KubeObject) -> object:
    return obj.body | {"metadata": obj.get("metadata", "labels")}
