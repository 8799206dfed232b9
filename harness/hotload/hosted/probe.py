"""What the target's hot-load section allows. It only reads, and never contacts the bucket."""

from collections.abc import Callable

from harness.core.capabilities import Capability, Need, State, absent, present, skipped, unknown
from harness.core.clients.http import ApiError
from harness.core.clients.storage import Bucket
from harness.core.errors import Inconclusive, Missing, Skip, UsageError
from harness.core.ownership.spending import Cost, require_cap
from harness.hotload.errors import Code, is_refusal
from harness.hotload.hosted.service import DEPLOYMENT, Service
from harness.hotload.probing import briefly, same_as
from harness.hotload.weights import inspect_pair


def probe_api(service: Service) -> Capability:
    if not service.token:
        names = " or ".join(service.settings.token_env)
        return absent(Need.HOTLOAD, f"{names} is not set", "Export an API token.", Missing.NO_CREDENTIALS)
    try:
        count = len(briefly(service.deployments))
    except Inconclusive as error:
        return unknown(Need.HOTLOAD, str(error))
    return present(Need.HOTLOAD, f"{service.scope} lists {count} deployments", service.title)


def probe_storage(bucket: Bucket | None) -> Capability:
    need = Need.HOTLOAD_STORAGE
    if bucket is None:
        return absent(need, "No bucket is named", "Set hotload.storage.", Missing.NOT_CONFIGURED)
    if missing := bucket.missing_variables():
        return absent(
            need,
            f"{' and '.join(missing)} not set",
            "Export the keys, or set hotload.storage.profile.",
            Missing.NO_CREDENTIALS,
        )
    return present(need, f"Keys are set for s3://{bucket.name}/{bucket.key()}; C31 tries them")


def probe_checkpoints(service: Service) -> Capability:
    try:
        pair = inspect_pair(service.settings)
    except Skip as skip:
        return skipped(Need.HOTLOAD_CHECKPOINTS, skip)
    found = [
        f"{key.upper()}: {len(one.tensors)} tensors, {one.size:,} bytes" for key, (_, one) in pair.items()
    ]
    return present(Need.HOTLOAD_CHECKPOINTS, "; ".join(found))


def probe_creation(service: Service, api: Capability, rate: Callable[[], Cost]) -> Capability:
    need = Need.HOTLOAD_CREATE
    try:
        hourly = rate()
        require_cap(service.target.spending, DEPLOYMENT, hourly.usd, hourly.gpu_hours)
        if api.state is not State.PRESENT:
            return same_as(need, api)
        if lacking := briefly(service.not_offered):
            return absent(need, lacking, "Change the request or hotload.zone.")
    except Skip as skip:
        return skipped(need, skip)
    except Inconclusive as error:
        return unknown(need, str(error))
    return present(need, f"{service.settings.request} asks for up to {hourly.gpu_hours:g} GPUs")


def probe_deployment(
    service: Service, api: Capability, creation: Capability, bucket: Bucket | None
) -> Capability:
    """Whether cases can have a deployment, by creating one or by taking turns on an existing one."""
    need, existing = Need.HOTLOAD_DEPLOYMENT, service.settings.deployment
    if existing is None or not existing.disposable:
        if service.settings.request:
            return same_as(need, creation)
        if existing is None:
            remedy = "Set hotload.request, or hotload.deployment."
            return absent(need, "No deployment is named", remedy, Missing.NOT_CONFIGURED)
        remedy = "Set hotload.deployment.disposable to true if cases may replace its weights and break it."
        return absent(
            need, f"Deployment {existing.id or ''} is not called disposable", remedy, Missing.UNSAFE
        )
    if api.state is not State.PRESENT:
        return same_as(need, api)
    where = f"{service.target.file}: hotload.deployment.id"
    if not (id := existing.id):
        raise UsageError(f"{where}: is missing. Name the deployment.")
    try:
        state = briefly(lambda: service.deployment(id))
        rivals = briefly(lambda: service.rivals(state))
    except Inconclusive as error:
        if isinstance(error, ApiError) and is_refusal(error, Code.NOT_FOUND, Code.INVALID_ARGUMENT):
            raise UsageError(f"{where}: names no deployment. Check the id. {error}") from None
        return unknown(need, str(error))
    if state.snapshots is None:
        return absent(need, f"{state.name} was created without hot-load", "Name one that has it.")
    if bucket and state.snapshots != (bucket.name, bucket.key()):
        source = "s3://" + "/".join(state.snapshots)
        raise UsageError(f"{where}: {state.name} loads from {source}. Set hotload.storage to that place.")
    if rivals:
        evidence = f"{', '.join(rivals)} also serves {state.model} on its gateway, so answers prove nothing"
        return absent(need, evidence, "Name a deployment with a model name of its own.", Missing.UNSAFE)
    return present(need, f"{state.name} is disposable, and {state.words}")
