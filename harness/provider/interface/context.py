"""What a provider is built from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

import httpx

from harness.core.clients.http import Api, ApiError, plain_error
from harness.core.target.policy import Deadline
from harness.core.target.provider import ProviderSettings
from harness.provider.interface.calls import provider_api

Settings = TypeVar("Settings", bound=ProviderSettings)


@dataclass(frozen=True)
class Context(Generic[Settings]):
    """What a provider is built from.

    `settings` is its entry in the target. `secret` gives a variable's value, and protects it from every
    output. `deadline` gives a limit by its key under `timeouts`. `attempts` bounds the tries of each call.
    """

    name: str
    settings: Settings
    secret: Callable[[str], str | None]
    deadline: Callable[[str], Deadline]
    attempts: int = 8

    def api(
        self,
        url: str | None = None,
        error_of: Callable[[httpx.Response], ApiError] = plain_error,
        pace: Callable[[httpx.Request], None] | None = None,
    ) -> Api:
        """A client that sends the key as a bearer token, retries, and writes the case's transcript.

        `pace` is called before each request, and waits where the provider limits their rate.
        """
        return provider_api(
            url or self.settings.url,
            self.secret(self.settings.key_env),
            timeout=self.deadline("request").seconds,
            error_of=error_of,
            attempts=self.attempts,
            patience=self.deadline("provider.rate_limit").seconds,
            pace=pace,
        )
