"""What the target's hot-load section allows. It only reads, and never contacts the bucket."""

from harness.core.capabilities import Capability, Need, State, present
from harness.core.clients.storage import Bucket
from harness.core.errors import Missing, Skip, UsageError
from harness.core.ownership.spending import Cost, require_cap
from harness.hotload.errors import Code, Refused
from harness.hotload.hosted.service import DEPLOYMENT, Service
from harness.hotload.probing import CALL_IT_DISPOSABLE, briefly
from harness.hotload.weights import inspect_pair


def api(service: Service) -> Capability:
    if not service.token:
        names = " or ".join(service.settings.token_env)
        raise Skip(Missing.NO_CREDENTIALS, f"{names} is not set", "Export an API token.")
    count = len(briefly(service.deployments))
    return present(Need.HOTLOAD, f"{service.scope} lists {count} deployments", service.title)


def storage(bucket: Bucket) -> str:
    if missing := bucket.missing_variables():
        remedy = "Export the keys, or set hotload.storage.profile."
        raise Skip(Missing.NO_CREDENTIALS, f"{' and '.join(missing)} not set", remedy)
    return f"Keys are set for s3://{bucket.name}/{bucket.key()}; C31 tries them"


def checkpoints(service: Service) -> str:
    return "; ".join(
        f"{key.upper()}: {len(one.tensors)} tensors, {one.size:,} bytes"
        for key, (_, one) in inspect_pair(service.settings).items()
    )


def creation(service: Service, api: Capability, hourly: Cost) -> str | Capability:
    require_cap(service.target.spending, DEPLOYMENT, hourly.usd, hourly.gpu_hours)
    if api.state is not State.PRESENT:
        return api
    if lacking := briefly(service.not_offered):
        raise Skip(Missing.ABSENT, lacking, "Change the request or hotload.zone.")
    return f"{service.settings.request} asks for up to {hourly.gpu_hours:g} GPUs"


def deployment(
    service: Service, api: Capability, creation: Capability, bucket: Bucket | None
) -> str | Capability:
    """Whether cases can have a deployment, by creating one or by taking turns on an existing one."""
    existing = service.settings.deployment
    if existing is None or not existing.disposable:
        if service.settings.request:
            return creation
        if existing is None:
            remedy = "Set hotload.request, or hotload.deployment."
            raise Skip(Missing.NOT_CONFIGURED, "No deployment is named", remedy)
        evidence = f"Deployment {existing.id or ''} is not called disposable"
        raise Skip(Missing.UNSAFE, evidence, CALL_IT_DISPOSABLE)
    if api.state is not State.PRESENT:
        return api
    where = f"{service.target.file}: hotload.deployment.id"
    if not (id := existing.id):
        raise UsageError(f"{where}: is missing. Name the deployment.")
    try:
        state = briefly(lambda: service.deployment(id))
        rivals = briefly(lambda: service.rivals(state))
    except Refused as refusal:
        if refusal.kind in (Code.NOT_FOUND, Code.INVALID_ARGUMENT):
            raise UsageError(f"{where}: names no deployment. Check the id. {refusal}") from None
        raise
    if state.snapshots is None:
        raise Skip(Missing.ABSENT, f"{state.name} was created without hot-load", "Name one that has it.")
    if bucket and state.snapshots != (bucket.name, bucket.key()):
        source = "s3://" + "/".join(state.snapshots)
        raise UsageError(f"{where}: {state.name} loads from {source}. Set hotload.storage to that place.")
    if rivals:
        evidence = f"{', '.join(rivals)} also serves {state.model} on its gateway, so answers prove nothing"
        raise Skip(Missing.UNSAFE, evidence, "Name a deployment with a model name of its own.")
    return f"{state.name} is disposable, and {state.words}"
