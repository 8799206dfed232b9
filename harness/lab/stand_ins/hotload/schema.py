"""The requests that the API takes. Any other field is refused."""

from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from harness.lab.stand_ins.hotload.refusal import Refusal

Uuid = Annotated[str, Field(pattern=r"^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$")]
_LABEL = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"


class Message(BaseModel):
    model_config = ConfigDict(extra="forbid", alias_generator=to_camel)


class Routing(Message):
    api_type: Literal["API_TYPE_OPENAI"]


class GatewayRequest(Message):
    id: Uuid | None = None
    name: str = Field(pattern=_LABEL, max_length=38)
    zones: list[str] = Field(min_length=1)
    core_weave_auth: Message
    body_based_routing: Routing


class Runtime(Message):
    engine: str
    version: str | None = None
    engine_config: dict[str, str] | None = None
    engine_env: dict[str, str] | None = None


class Resources(Message):
    instance_type: str
    gpu_count: int = Field(ge=1)


class ModelSpec(Message):
    name: str = Field(min_length=4, max_length=63)
    bucket: str
    path: str


class Autoscaling(Message):
    min: int = Field(ge=1, le=16)
    max: int = Field(ge=1)
    concurrency: int | None = None
    priority: int | None = None
    capacity_classes: list[str] | None = None


class TrafficSpec(Message):
    weight: int = Field(ge=0)


class SnapshotSource(Message):
    bucket: str
    path_prefix: str | None = None
    transition_mode: Literal["TRANSITION_MODE_ASYNC"]


class DeploymentRequest(Message):
    id: Uuid | None = None
    name: str = Field(pattern=_LABEL, max_length=63)
    gateway_ids: list[Uuid] = Field(min_length=1)
    runtime: Runtime
    resources: Resources
    model: ModelSpec
    autoscaling: Autoscaling
    traffic: TrafficSpec
    disabled: bool | None = None
    hot_load: SnapshotSource | None = None


class Increment(Message):
    previous_snapshot_identity: str = Field(min_length=1)
    compression_format: Literal["COMPRESSION_FORMAT_ZSTD"]
    checksum_format: Literal["CHECKSUM_FORMAT_ADLER32"]


class HotLoadRequest(Message):
    hot_load_id: Uuid | None = None
    deployment_id: Uuid
    identity: str = Field(min_length=1, max_length=128)
    type: Literal["SNAPSHOT_TYPE_FULL", "SNAPSHOT_TYPE_INCREMENTAL"]
    incremental_snapshot_metadata: Increment | None = None
    prompt_cache_policy: Literal["PROMPT_CACHE_POLICY_PRESERVE", "PROMPT_CACHE_POLICY_RESET_ALL"] | None = (
        None
    )


M = TypeVar("M", bound=Message)


def checked(kind: type[M], body: Any) -> dict[str, Any]:
    try:
        return kind.model_validate(body).model_dump(by_alias=True, exclude_none=True)
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, one['loc']))}: {one['msg']}" for one in error.errors())
        raise Refusal("invalid_argument", "; ".join(problems)) from None
