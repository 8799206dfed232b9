"""A case's snapshots: named for the run, in the ledger, then in the bucket."""

from functools import cached_property
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

from harness.core.clients.storage import Bucket
from harness.core.ownership.ledger import LedgerEntry
from harness.core.run import CaseRun
from harness.core.timeline import note
from harness.core.waiting import waiting_for
from harness.hotload.hosted.trial import StorageTrial
from harness.hotload.publishing import SNAPSHOT, Published, Publisher, Snapshot
from harness.hotload.snapshots.checkpoint import Checkpoint
from harness.hotload.snapshots.upload import publish
from harness.hotload.weights import Weights


class BucketPublisher(Publisher):
    """Publishes to the target's bucket. Each snapshot is named for the run, and removed after the case."""

    def __init__(self, case_run: CaseRun, bucket: Bucket) -> None:
        self._case = case_run
        self._bucket = bucket
        self._entries: dict[str, LedgerEntry] = {}
        self._numbers = count(1)
        self._deltas: dict[tuple[str, str], Checkpoint] = {}
        self.shared = False  # whether a deployment that outlives the case may load these

    def full(self, weights: Weights, *, unfinished: bool = False) -> Published:
        identity = self._reserve(weights.label)
        published = Published(Snapshot(identity), weights, (identity,), weights.checkpoint.size)
        return self._upload(published, weights.checkpoint, finish=not unfinished)

    def delta(
        self, weights: Weights, *, on: Published, built_from: Weights | None = None, corrupt: bool = False
    ) -> Published:
        """Publish a delta that claims to follow `on`, whatever it is `built_from`. A `corrupt` one has a
        wrong checksum.
        """
        from harness.hotload.snapshots.delta import between, build_delta, with_wrong_checksum  # loads numpy

        base, identity = built_from or on.weights, self._reserve(weights.label)
        if (key := (base.label, weights.label)) not in self._deltas:
            self._deltas[key] = build_delta(base.checkpoint, weights.checkpoint, self._scratch / "".join(key))
        delta = self._deltas[key]
        if corrupt:
            delta = with_wrong_checksum(delta, self._scratch / identity)
        previous = on.snapshot.identity
        published = Published(Snapshot(identity, previous), weights, (*on.chain, identity), delta.size)
        return self._upload(published, between(delta, previous, identity))

    def corrupt(self, weights: Weights, *, on: Published) -> Published:
        """Publish a delta with a wrong checksum, since a full snapshot need not carry checksums."""
        return self.delta(weights, on=on, corrupt=True)

    def trial(self) -> StorageTrial:
        """A folder in which to try the storage keys."""
        return StorageTrial(self._case, self._bucket, self._name("trial"), self._scratch)

    def take_over(self, identity: str) -> None:
        ref = {"shared": self.shared}
        self._entries[identity] = self._case.own("hotload", self._bucket.scope, SNAPSHOT, identity, ref)

    def new_load_id(self, published: Published) -> str:
        # A hot-load cannot be deleted, so the ledger keeps its id with the snapshot that it loads.
        chosen = str(uuid4())
        entry = self._entries[published.chain[-1]]
        entry.ref.setdefault("hot_loads", []).append(chosen)
        self._case.run.ledger.add(entry)
        return chosen

    def _name(self, part: str) -> str:
        return self._case.name(f"{part.lower()}{next(self._numbers)}")

    def _reserve(self, part: str) -> str:
        self._bucket.check_access()
        self.take_over(identity := self._name(part))
        return identity

    def _upload(self, published: Published, checkpoint: Checkpoint, *, finish: bool = True) -> Published:
        note(f"publishing {published}", "storage", "begin")
        with waiting_for(f"the upload of {published}"):
            publish(self._bucket, published.snapshot.identity, checkpoint, finish=finish)
        note(f"{published.size:,} bytes published", "storage", "end")
        return published

    @cached_property
    def _scratch(self) -> Path:
        """Beside the ledger, so that after `kill -9` it goes when `sweep` closes that."""
        scratch = TemporaryDirectory(prefix="scratch-", dir=self._case.run.ledger.folder)
        return Path(self._case.stack.enter_context(scratch))
