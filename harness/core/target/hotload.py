"""The target's `hotload` section."""

from typing import Annotated, Literal

from pydantic import Field

from harness.core.target.fields import ExistingPath, OneOrMany, Seconds, Section, Text, Url, VariableName
from harness.core.target.storage import Storage


class HotloadTimeouts(Section):
    ready: Seconds = Field(3600, description="A new deployment becomes ready")
    endpoint: Seconds = Field(900, description="A new gateway answers; its DNS and TLS can lag by minutes")
    gateway: Seconds = Field(600, description="A new gateway becomes ready")
    answer: Seconds = Field(600, description="One completion, which a swap may hold back")
    load: Seconds = Field(1800, description="A hot-load ends")
    gone: Seconds = Field(600, description="A deleted deployment or gateway is gone")
    turn: Seconds = Field(4 * 3600, description="Other cases finish with the existing deployment")


class ExistingDeployment(Section):
    id: str | None = Field(
        None, min_length=1, description="The deployment's id. A server of your own has none"
    )
    disposable: bool = Field(
        False, description="Must be true: cases replace its weights, and some break it for a while"
    )
    may_lose_weights: bool = Field(
        False,
        description="Lets cases use a server of your own that cannot be put back on its present weights",
    )


class NamedCheckpoint(Section):
    path: ExistingPath = Field(
        description="A folder as `save_pretrained` writes it; for `llamacpp`, a GGUF file"
    )
    answer: Text | None = Field(
        None, min_length=1, description="How these weights' greedy answer to `prompt` begins"
    )


class Checkpoints(Section):
    a: NamedCheckpoint = Field(description="The weights that are loaded first and rolled back to")
    b: NamedCheckpoint = Field(description="The same architecture with weights that answer differently")


class SharedFolder(Section):
    path: ExistingPath = Field(description="As this machine sees it. The harness writes snapshots here")
    server_path: str | None = Field(None, description="As the server sees it. Default: the same")


class HotloadServer(Section):
    vendor: str = Field(
        "coreweave", description="`coreweave`, `llamacpp`, `vllm`, or one that a package adds"
    )
    api_url: Url | None = Field(
        None,
        description="The API's origin. Default for `coreweave`: `COREWEAVE_API_URL`, else https://api.coreweave.com",
    )
    token_env: Annotated[list[VariableName], OneOrMany] = Field(
        ["COREWEAVE_API_TOKEN", "CW_API_TOKEN"],
        min_length=1,
        description="The variable with the API token; of several, the first that is set. "
        "For `llamacpp` the default is `LLAMA_API_KEY`, and for `vllm`, `VLLM_API_KEY`",
    )
    storage: Storage | None = Field(
        None,
        description="Where snapshots go. Default endpoint: `CW_S3_ENDPOINT`, else the AWS profile's, else https://cwobject.com",
    )
    folder: SharedFolder | None = Field(None, description="Where snapshots go for a server of your own")

    request: ExistingPath | None = Field(
        None, description="A deployment request, in JSON or YAML, from which each case creates its own"
    )
    add_replica: bool = Field(
        False,
        description="Lets C32 and C33 add a replica, beyond `autoscaling.max`, to a deployment that they created",
    )
    zone: str | None = Field(None, description="The zone of created gateways. Default: the bucket's region")
    usd_per_gpu_hour: float = Field(0, ge=0, description="Your price, which `spending.max_usd` needs")
    minutes_to_ready: float = Field(15, ge=0, description="A deployment's usual start, for the cost estimate")
    deployment: ExistingDeployment | None = Field(
        None, description="An existing deployment for cases to take turns on. It is never deleted"
    )

    checkpoints: Checkpoints | None = Field(None, description="Two sets of weights that answer differently")
    adapters: Checkpoints | None = Field(
        None, description="Two LoRA adapters that answer differently, for a server of your own"
    )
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


class HotloadSection(HotloadServer):
    also: dict[Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9-]*$")], HotloadServer] = Field(
        {}, description="Further servers by name, each with the keys above. Results are named as `C34[NAME]`"
    )

    @property
    def lends_a_deployment(self) -> bool:
        return any(one.deployment and one.deployment.disposable for one in (self, *self.also.values()))
