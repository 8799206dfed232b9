"""Finds and removes what runs made, from the ledger or from names alone."""

from harness.core.clients.storage import Bucket, StorageError
from harness.core.driver import Found
from harness.core.errors import Inconclusive
from harness.core.ownership.ledger import LedgerEntry
from harness.core.ownership.names import owner_of
from harness.core.waiting import poll
from harness.hotload.errors import Code, Refused
from harness.hotload.hosted.service import HostedResource, Phase, Service
from harness.hotload.hosted.trial import NEEDS_CLEANUP_KEYS, UPLOAD, abort_upload
from harness.hotload.publishing import SNAPSHOT


def chain_in_use(service: Service, deployment: str) -> list[str]:
    """The snapshots that a replica may serve or start from: back to the last completed hot-load."""
    identities: list[str] = []
    for load in service.loads(deployment):
        identities += [*load.chain, load.identity]
        if load.phase is Phase.COMPLETED:
            break
    return list(dict.fromkeys(identities))


def _pinned(service: Service, bucket: Bucket) -> set[str]:
    """What deployments that are not ours need, whether or not the target still names them."""
    return {
        identity
        for deployment in service.deployments()
        if deployment.snapshots == (bucket.name, bucket.key()) and not owner_of(deployment.name)
        for identity in chain_in_use(service, deployment.id)
    }


def find_resources(service: Service) -> list[Found]:
    return [
        Found(LedgerEntry("hotload", service.scope, kind, resource.name, {"id": resource.id}), owner)
        for kind in service.kinds
        for resource in service.resources(kind)
        if (owner := owner_of(resource.name))
    ]


def find_snapshots(service: Service, bucket: Bucket) -> list[Found]:
    try:
        with bucket.explained("list snapshots"):
            names = bucket.folders()
    except StorageError as error:
        if error.s3_code == "AccessDenied":
            error.args = (f"{error}. {NEEDS_CLEANUP_KEYS}",)
        raise
    return [
        Found(LedgerEntry("hotload", bucket.scope, SNAPSHOT, name, {"shared": True}), owner)
        for name in sorted(names - _pinned(service, bucket))
        if (owner := owner_of(name))
    ]


def is_handed_over(service: Service, bucket: Bucket, entry: LedgerEntry) -> bool:
    """A snapshot that a kept deployment ends on is that deployment's from now on."""
    return bool(entry.ref.get("shared")) and entry.name in _pinned(service, bucket)


def remove_snapshot(service: Service, bucket: Bucket, entry: LedgerEntry) -> None:
    if is_handed_over(service, bucket, entry):
        return
    try:
        with bucket.explained(f"remove {entry.name}"):
            if entry.kind == UPLOAD and entry.ref:
                abort_upload(bucket, entry.name, entry.ref["id"])
            else:
                bucket.remove_folder(entry.name)
    except StorageError as error:
        if error.s3_code != "NoSuchBucket":
            raise


def remove_resource(service: Service, entry: LedgerEntry) -> None:
    """By name as well as by id: a server that ignored our id, or made a twin, has still used our name."""
    candidates = [service.read(entry.kind, entry.ref["id"]), *service.resources(entry.kind)]
    for resource in {one.id: one for one in candidates if one and one.name == entry.name}.values():
        delete_and_confirm(service, resource)


def delete_and_confirm(service: Service, resource: HostedResource) -> None:
    if not owner_of(resource.name):
        raise Inconclusive(f"{resource.kind} {resource.name} was not made by mlconform, so it stays.")
    deadline, what = service.target.deadline("hotload.gone"), f"{resource.kind} {resource.name}"

    def obstacle() -> str:
        try:
            service.delete(resource)
        except Refused as refusal:
            # A gateway can count a deployment as its user for a while after that has gone.
            if refusal.kind is not Code.FAILED_PRECONDITION:
                raise
            return refusal.words or str(refusal)
        return ""

    poll(f"the deletion of {what} to be accepted", obstacle, lambda words: not words, deadline)
    poll(
        f"{what} to be gone",
        lambda: service.read(resource.kind, resource.id),
        lambda found: found is None,
        deadline,
        describe=lambda _: "the API still returns it",
    )
