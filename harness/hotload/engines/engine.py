"""What the harness needs from an inference engine: a subclass of `Engine`."""

from abc import abstractmethod
from pathlib import Path
from typing import Any, ClassVar

from harness.core.clients.http import Api
from harness.core.errors import Inconclusive
from harness.core.target import Target
from harness.hotload.errors import error_of
from harness.hotload.vendor import HotloadVendor

# Plain JSON, since it goes into the ledger.
EngineState = dict[str, Any]


class LoadRefused(Exception):
    """The engine would not, or could not, load these weights. The message is in its own words."""


class Engine(HotloadVendor):
    """The registered class swaps whole weights, and names the one that swaps LoRA adapters."""

    for_adapters: ClassVar[type["Engine"] | None] = None
    token_env: ClassVar[str]
    suffix = ""  # of a snapshot that is one file
    loads_new_snapshots = True  # and not only those that it was started with

    def __init__(self, target: Target, token: str | None, attempts: int) -> None:
        super().__init__(target, token, attempts)
        self.scope = str(self.settings.api_url).removesuffix("/v1")
        self.model = ""  # the name that requests ask for; `state` and `swap` set it
        self.caveats: list[str] = []  # what a swap could not do, for a failure to mention
        self.doubt = ""  # why a wrong answer need not be the server's fault; `state` sets it
        self._api = self._client("request", attempts)
        # For a call that returns only when weights have loaded. A 500 there is the engine's verdict. vLLM
        # then drops the connection, and the call that puts the weights back must not meet that.
        self._slow_api = self._client("hotload.load", attempts=1, headers={"Connection": "close"})

    @abstractmethod
    def inspect(self, path: Path) -> None:
        """Raise a UsageError unless these are weights of the kind that it loads."""

    @abstractmethod
    def version(self) -> str:
        """Only reads. Raises a Skip if the server was not started so as to allow swaps."""

    @abstractmethod
    def state(self) -> EngineState:
        """What `restore` needs. Only reads."""

    def what_would_be_lost(self, state: EngineState) -> str | None:
        """Why `restore` might not bring back the weights that serve now. Only reads."""
        return None

    @abstractmethod
    def swap(self, name: str, path: str) -> None:
        """Serve this snapshot, with no prompt cached under other weights, or raise `LoadRefused`.

        `path` is as the server sees it, but the runner's own where `loads_new_snapshots` is false.
        """

    @abstractmethod
    def restore(self, state: EngineState) -> bool:
        """Undo every swap and pause, from any process. False if the server has been replaced by another."""

    def forget_removed(self) -> None:
        """Snapshots have been deleted from the shared folder."""

    def close(self) -> None:
        self._api.close()
        self._slow_api.close()

    def _read(self, path: str, kind: type = dict, /, **params: str) -> Any:
        reply = self._api.call("GET", path, params=params or None)
        if not isinstance(reply, kind):
            raise Inconclusive(f"GET /{path} at {self.scope} is not {self.title}'s reply: {str(reply)[:200]}")
        return reply

    def _client(self, deadline: str, attempts: int, headers: dict[str, str] | None = None) -> Api:
        seconds = self.target.deadline(deadline).seconds
        return Api(
            self.scope,
            self.token,
            timeout=seconds,
            error_of=error_of,
            attempts=attempts,
            plain_text=True,
            headers=headers,
        )
