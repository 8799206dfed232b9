"""The target's `provider` section."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from harness.core.target.fields import Seconds, Section, Url, VariableName
from harness.core.target.storage import Storage

BUILT_IN = ("runpod", "vast")
# A name copied from a price list may hold a no-break space.
GpuName = Annotated[str, AfterValidator(lambda name: " ".join(name.split()))]


class ProviderTimeouts(Section):
    queued: Seconds = Field(900, description="A job waits for a worker")
    throttled: Seconds = Field(300, description="A job waits while the provider has no GPU for it")
    unhealthy: Seconds = Field(240, description="A job waits while its workers crash")
    setup: Seconds = Field(900, description="From a worker taking a job to the first heartbeat")
    stall: Seconds = Field(300, description="A job with no new heartbeat for this long is stalled")
    silence: Seconds = Field(
        60, description="C54's stall limit, and the quiet that shows that a job has stopped"
    )
    job: Seconds = Field(3600, description="A whole job. The job ends itself after this, too")
    stop: Seconds = Field(120, description="A cancelled or destroyed job's last heartbeat")
    gone: Seconds = Field(120, description="A deleted resource leaves the listing")
    settle: Seconds = Field(15, description="A resource whose create call got no reply enters the listing")
    idle: Seconds = Field(180, description="An idle endpoint's last worker stops")
    serve: Seconds = Field(900, description="A new OpenAI-compatible endpoint's first answer")
    rate_limit: Seconds = Field(120, description="A call that is refused with 429 is tried for this long")
    bill: Seconds = Field(60, description="A destroyed resource's first charge is posted, and then the rest")
    linger: Seconds = Field(300, description="A Vast.ai instance destroys itself this long after its job")
    lease: Seconds = Field(120, description="A run that has not renewed its lease in the bucket is dead")


class ProviderSettings(Section):
    """What every provider takes."""

    gpu: GpuName = Field(min_length=1, description="The GPU class to rent, in the provider's spelling")
    url: Url = Field(description="The provider's API")
    key_env: VariableName = Field(description="The variable with the API key")
    image: str = Field("python:3.12-slim", description="Any image with `python3` 3.10 or later")
    disk_gb: int = Field(10, ge=8, description="The container's disk")
    meter_url: Url | None = Field(
        None, description='Your billing meter, for C56: `GET URL?name=NAME` gives `{"usd": 0.12}`'
    )


class PacedSettings(ProviderSettings):
    rate_limit_factor: float = Field(
        1, gt=0, description="Your account's rate limits, as a multiple of the published ones"
    )


class RunPodSettings(PacedSettings):
    gpu: GpuName = Field("AMPERE_16", min_length=1, description="The serverless GPU pool to rent from")
    url: Url = Field("https://api.runpod.io/v2", description="The management API")
    queue_url: Url = Field("https://api.runpod.ai/v2", description="The queue API")
    key_env: VariableName = Field("RUNPOD_API_KEY", description="The variable with the API key")
    idle_timeout: Seconds = Field(5, ge=1, le=3600, description="How long an idle worker stays up, billed")
    worker_quota: int = Field(5, ge=1, description="The most workers that your account allows, all together")

    @model_validator(mode="after")
    def _moves_both_apis(self) -> Self:
        # Otherwise a key meant for a proxy or a mock would reach RunPod itself.
        if ("url" in self.model_fields_set) != ("queue_url" in self.model_fields_set):
            raise ValueError("url and queue_url go together. Set both or neither")
        return self


class VastSettings(PacedSettings):
    gpu: GpuName = Field("RTX 4090", min_length=1, description="The `gpu_name` to search the market for")
    url: Url = Field("https://console.vast.ai", description="The API")
    key_env: VariableName = Field("VAST_API_KEY", description="The variable with the API key")
    min_reliability: float = Field(0.95, ge=0, le=1, description="Less reliable machines are left out")


class InstalledSettings(ProviderSettings):
    options: dict[str, Any] = Field({}, description="Whatever else that provider reads")


def _installed_name(name: str) -> str:
    if name in BUILT_IN:
        raise ValueError(f"is built in. Move it up, to provider.{name}")
    if not name.replace("-", "").replace("_", "").isalnum():
        raise ValueError("must be an entry point's name: letters, digits, - and _")
    return name


class ProviderSection(Section):
    runpod: RunPodSettings | None = Field(None, description="RunPod serverless")
    vast: VastSettings | None = Field(None, description="Vast.ai")
    installed: dict[Annotated[str, AfterValidator(_installed_name)], InstalledSettings] = Field(
        {}, description="Providers from other packages, by the name of their entry point"
    )
    storage: Storage | None = Field(None, description="The bucket through which jobs report")
    counted_only: bool = Field(
        False, description="The machines advertise GPUs but have no device behind them"
    )
    price_margin: float = Field(
        1.5, ge=1, description="An offer may cost this many times its class's lowest rate"
    )
    attempts: int = Field(3, ge=1, description="Machines to try where a rented one never starts the job")
    usual_rental: Seconds = Field(300, description="How long a case holds a GPU, for the estimate")
    parallel: int = Field(2, ge=1, description="Cases at once")

    @model_validator(mode="before")
    @classmethod
    def _blank_is_unset(cls, given: Any) -> Any:
        """Here a bare `runpod:` asks for that provider, with its defaults."""
        if not isinstance(given, dict):
            return given
        given = {key: {} if value is None and key in BUILT_IN else value for key, value in given.items()}
        return {k: value for k, value in given.items() if value is not None or k not in cls.model_fields}

    @model_validator(mode="after")
    def _names_a_provider(self) -> Self:
        if not self.providers:
            raise ValueError("names no provider. Add runpod, vast or installed")
        return self

    @property
    def providers(self) -> dict[str, ProviderSettings]:
        built_in = {name: settings for name in BUILT_IN if (settings := getattr(self, name))}
        return {**built_in, **self.installed}
