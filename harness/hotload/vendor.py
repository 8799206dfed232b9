"""What a hosted `Service` and an `Engine` have in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

from harness.core.target import Target
from harness.core.target.hotload import HotloadSection


@dataclass(frozen=True)
class RequestExtras:
    """What a completion request carries beyond OpenAI's fields."""

    body: dict[str, Any] = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)
    params: dict[str, str] | None = None


class HotloadVendor(ABC):
    """Building one makes no call. `attempts` bounds the retries of each call."""

    title: str
    scope: str
    # Whether each conversation has a prompt cache of its own.
    separates_conversations = True

    def __init__(self, target: Target, token: str | None, attempts: int) -> None:
        assert target.hotload
        self.target = target
        self.settings: HotloadSection = target.hotload
        self.token = token
        self.attempts = attempts

    @abstractmethod
    def extras(self, conversation: str) -> RequestExtras:
        """What keeps this conversation's cached prompt, and its replica, apart from another's."""

    @abstractmethod
    def close(self) -> None:
        """Close its connections."""
