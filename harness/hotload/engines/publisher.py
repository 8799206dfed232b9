"""A case's snapshots in the folder that it shares with the server."""

import os
import shutil
from itertools import count
from pathlib import Path

from harness.core.errors import Inconclusive
from harness.core.run import CaseRun
from harness.core.timeline import note
from harness.core.waiting import waiting_for
from harness.hotload.engines.driver import EngineDriver
from harness.hotload.engines.engine import Engine
from harness.hotload.publishing import SNAPSHOT, Published, Publisher, Snapshot
from harness.hotload.weights import Weights

_WEIGHT_FILES = (".safetensors", ".gguf")


class FolderPublisher(Publisher):
    """Each is a copy under a new path, since engines key what they cache by the path."""

    def __init__(self, case_run: CaseRun, driver: EngineDriver, engine: Engine) -> None:
        self._case = case_run
        self._driver = driver
        self._engine = engine
        self._numbers = count(1)

    def full(self, weights: Weights, *, unfinished: bool = False) -> Published:
        name = self._case.name(f"{weights.label.lower()}{next(self._numbers)}")
        files = _files_of(weights.path)
        published = Published(Snapshot(name), weights, (name,), sum(file.stat().st_size for file in files))
        if not self._engine.loads_new_snapshots:
            return published
        folder = self._driver.folder
        ref = {"folder": str(folder), "adapters": self._driver.adapters}
        self._case.own("hotload", self._engine.scope, SNAPSHOT, name, ref)
        if unfinished:
            files = [file for file in files if not any(suffix in file.suffixes for suffix in _WEIGHT_FILES)]
        copy = self._local_path(published)
        try:
            with waiting_for(f"the copy of {published}"):
                if weights.path.is_dir():
                    copy.mkdir()
                for file in files:
                    shutil.copyfile(file, copy / file.name if weights.path.is_dir() else copy)
        except OSError as error:
            raise Inconclusive(f"{published} could not be copied into {folder}: {error.strerror}.") from None
        note(f"{published} published", "storage")
        return published

    def corrupt(self, weights: Weights, *, on: Published) -> Published:
        """Its largest file of weights is cut in half."""
        published = self.full(weights)
        copies = [file for file in _files_of(self._local_path(published)) if file.suffix in _WEIGHT_FILES]
        largest = max(copies, key=lambda file: file.stat().st_size)
        os.truncate(largest, largest.stat().st_size // 2)
        return published

    def server_path(self, published: Published) -> str:
        if not self._engine.loads_new_snapshots:
            return str(published.weights.path)
        shared = self._driver.settings.folder
        assert shared
        return f"{(shared.server_path or str(self._driver.folder)).rstrip('/')}/{self._local_path(published).name}"

    def _local_path(self, published: Published) -> Path:
        return self._driver.folder / f"{published.snapshot.identity}{self._engine.suffix}"


def _files_of(path: Path) -> list[Path]:
    """Of a folder, the weights and their configuration: a trainer's also holds optimizer state."""
    if not path.is_dir():
        return [path]
    return [file for file in sorted(path.iterdir()) if file.suffix in (".json", *_WEIGHT_FILES)]
