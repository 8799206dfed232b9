"""The target's `hotload` section."""

from typing import Annotated, Literal

from pydantic import Field

from harness.core.target.fields import ExistingPath, OneOrMany, Seconds, Section, Text, Url, VariableName
from harness.core.target.storage import Storage


class HotloadTimeouts(Section):
    ready: Seconds = Field(3600, description="A new deployment becomes ready")
    endpoint: Seconds = Field(900, description="A new gateway answers; its DNS and TLS can lag by minutes")
    load: Seconds = Field(1800, description="A hot-load ends")
    gone: Seconds = Field(600, description="A deleted deployment or gateway is gone")
    turn: Seconds = Field(4 * 3600, description="Other cases finish with the existing deployment")


class ExistingDeployment(Section):
    id: str = Field(min_length=1, description="The deployment's id")
    disposable: bool = Field(
        False, description="Must be true: cases replace its weights, and some break it for a while"
    )


class NamedCheckpoint(Section):
    path: ExistingPath = Field(description="A folder of safetensors weights, as `save_pretrained` writes it")
    answer: Text | None = Field(
        None, min_length=1, description="How these weights' greedy answer to `prompt` begins"
    )


class Checkpoints(Section):
    a: NamedCheckpoint = Field(description="The weights that are loaded first and rolled back to")
    b: NamedCheckpoint = Field(description="The same architecture with weights that answer differently")


class HotloadSection(Section):
    vendor: Literal["coreweave"] = Field("coreweave", description="Whose API this is")
    api_url: Url | None = Field(
        None, description="The API's origin. Default: `COREWEAVE_API_URL`, else https://api.coreweave.com"
    )
    token_env: Annotated[list[VariableName], OneOrMany] = Field(
        ["COREWEAVE_API_TOKEN", "CW_API_TOKEN"],
        min_length=1,
        description="The variable with the API token; of several, the first that is set",
    )
    storage: Storage | None = Field(
        None, description="Where snapshots go. Default endpoint: `CW_S3_ENDPOINT`, else https://cwobject.com"
    )

    request: ExistingPath | None = Field(
        None, description="A deployment request, in JSON or YAML, from which each case creates its own"
    )
    zone: str | None = Field(None, description="The zone of created gateways. Default: the bucket's region")
    usd_per_gpu_hour: float = Field(0, ge=0, description="Your price, which `spending.max_usd` needs")
    minutes_to_ready: float = Field(15, ge=0, description="A deployment's usual start, for the cost estimate")
    deployment: ExistingDeployment | None = Field(
        None, description="An existing deployment for cases to take turns on. It is never deleted"
    )

    checkpoints: Checkpoints | None = Field(None, description="Two sets of weights that answer differently")
    prompt: str = Field(
        "You are being asked which set of weights you are. Do not explain yourself, do not greet anyone, "
        "and do not repeat the question. Say only your name, and nothing else. My name is",
        min_length=1,
        description="What each sample asks. It must be longer than one block of the prompt cache",
    )
    route: Literal["completions", "chat"] = Field("completions", description="The OpenAI route to ask on")
    max_tokens: int = Field(16, ge=1, description="The length of an answer")
    samples_per_replica: int = Field(16, ge=1, description="Answers that each proof asks for, per replica")
    logprob_tolerance: float = Field(
        0.1, gt=0, description="How far a token's log-probability may move under the same weights"
    )
