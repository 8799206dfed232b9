"""The target's `endpoint` section."""

from typing import Any, Self

from pydantic import Field, model_validator

from harness.core.target.fields import Seconds, Section, Text, Url, VariableName

MOST_REQUESTS = 100_000


class EndpointSection(Section):
    url: Url = Field(description="The base of an OpenAI-compatible API, up to and with `/v1`")
    key_env: VariableName | None = Field(None, description="The variable that holds its key, if it takes one")
    model: Text | None = Field(None, description="Default: the only one that it lists")
    rate: float = Field(gt=0, le=1000, description="Requests a second, sent whether or not replies have come")
    duration: Seconds = Field(description="How long requests are sent")
    prompt_words: int = Field(200, ge=1, le=200_000, description="The length of each prompt")
    max_tokens: int = Field(128, ge=2, le=100_000, description="The most that each reply may hold")
    max_total_tokens: int = Field(
        1_000_000, ge=1, description="The most tokens, in prompts and replies, that one load may use"
    )
    first_token: Seconds | None = Field(None, description="The limit on the time to a reply's first token")
    between_tokens: Seconds | None = Field(None, description="The limit on the gaps between its tokens")
    percentile: float = Field(
        99, ge=50, le=100, description="The share, in percent, that must keep each limit"
    )
    timeout: Seconds = Field(120, description="A request that has not ended after this long is lost")
    extra_body: dict[str, Any] = Field({}, description="More fields for each request, such as `ignore_eos`")

    @property
    def requests(self) -> int:
        return max(1, round(self.rate * self.duration))

    @model_validator(mode="after")
    def _is_bounded(self) -> Self:
        if self.rate * self.duration > MOST_REQUESTS:
            raise ValueError(f"rate times duration is more than {MOST_REQUESTS:,} requests. Lower one")
        if self.url.endswith("/completions"):
            raise ValueError("url must end before /chat/completions")
        return self
