"""Swaps whole models in a router, whose `--models-dir` is the shared folder.

A router names a model after its file. So the new one is loaded beside the old, and requests then ask for it.
"""

from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

from harness.core import Missing, Skip
from harness.core.clients.http import ApiError
from harness.core.clients.retry import retrying
from harness.core.ownership.names import owner_of
from harness.core.waiting import Overdue, poll
from harness.hotload.engines.engine import EngineState, LoadRefused
from harness.hotload.errors import Code, Refused, tolerating
from harness.hotload.llamacpp.adapters import LlamaCppAdapters
from harness.hotload.llamacpp.common import LlamaCpp

_GONE, _LOADING = "unloaded", "loading"


class LlamaCppRouter(LlamaCpp):
    for_adapters = LlamaCppAdapters

    def version(self) -> str:
        properties = self._read("props")
        if properties.get("role") != "router":
            remedy = "Start it with --models-dir on hotload.folder, and no --model."
            raise Skip(Missing.ABSENT, f"{self.scope} serves one model, which it cannot swap", remedy)
        return str(properties.get("build_info"))

    def state(self) -> EngineState:
        statuses = self._statuses()
        self.model = next((name for name, status in statuses.items() if status["value"] == "loaded"), "")
        return {"running": self._running()}

    def what_would_be_lost(self, state: EngineState) -> str | None:
        """On reading its folder again, the router stops any model whose file has left it."""
        assert self.settings.folder
        folder, statuses = self.settings.folder.path, self._statuses()
        for name in state["running"]:
            file = Path(dict(pairwise(statuses[name].get("args", []))).get("--model", ""))
            places = (folder / f"{name}{self.suffix}", folder / name, file)
            if name in (file.stem, file.parent.name) and not any(place.exists() for place in places):
                return f"the file of the running model {name} is no longer in {folder}"
        return None

    def swap(self, name: str, path: str) -> None:
        # The one that serves stays until its requests have ended. A rollback reads its file anew.
        self._unload([one for one in self._running() if owner_of(one) and (one != self.model or one == name)])
        self._statuses(reload="1")
        self._load(name)
        self.model = name

    def restore(self, state: EngineState) -> bool:
        self._unload([name for name in self._running() if owner_of(name) and name not in state["running"]])
        known = self._statuses()
        for name in state["running"]:
            if name in known and name not in self._running():  # --models-max had it evicted
                self._load(name)
        return all(name in known for name in state["running"])

    def forget_removed(self) -> None:
        with suppress(ApiError):  # a router that is down reads its folder when it starts
            self._statuses(reload="1")

    def _statuses(self, **params: str) -> dict[str, dict[str, Any]]:
        """With `reload`, the router first reads its folder again."""
        return {
            model["id"]: model.get("status") or {"value": _GONE}
            for model in self._read("models", **params)["data"]
        }

    def _running(self) -> list[str]:
        return [name for name, status in self._statuses().items() if status["value"] != _GONE]

    def _load(self, name: str) -> None:
        def again(refusal: Refused, tries: int, seconds: float) -> bool:
            # A full router evicts no model that was used in the same millisecond, and then starts nothing.
            return (
                "model limit reached" in refusal.words and seconds < self.target.deadline("request").seconds
            )

        try:
            retrying(Refused, again)(self._slow_api.call, "POST", "models/load", {"model": name})
        except Refused as refusal:
            if refusal.kind is Code.NOT_FOUND:
                raise LoadRefused(
                    f"{refusal}. The router does not find {name}.gguf in its --models-dir."
                ) from None
            raise
        try:
            status = poll(
                f"the router to load {name}",
                lambda: self._statuses()[name],
                lambda status: status["value"] != _LOADING,
                self.target.deadline("hotload.load"),
                describe=lambda status: status["value"],
            )
        except Overdue:
            # The router can miss the exit of a process that dies at once, until it is told to stop one.
            self._unload([name])
            if not (code := self._statuses()[name].get("exit_code")):
                raise
            raise LoadRefused(
                f"The router called it loading until it was unloaded, and only then gave its exit status, {code}."
            ) from None
        if status["value"] == _GONE:
            raise LoadRefused(
                f"Its process exited with status {status.get('exit_code')}; the server's log says why."
            )

    def _unload(self, names: list[str]) -> None:
        for name in names:
            with tolerating(Code.INVALID_ARGUMENT):  # it has stopped already
                self._api.call("POST", "models/unload", {"model": name})
        poll(
            f"the router to unload {', '.join(names)}",
            lambda: [name for name in self._running() if name in names],
            lambda left: not left,
            self.target.deadline("hotload.gone"),
        )
