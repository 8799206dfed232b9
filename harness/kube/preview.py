"""Prints what a case would submit, by running the case itself on clients that can change nothing."""

import inspect
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.core import registry
from harness.core.cases.catalog import CaseSpec
from harness.core.cases.selection import Execution
from harness.core.clients.storage import Bucket
from harness.core.errors import Inconclusive, Skip, UsageError
from harness.core.ownership.ledger import Ledger
from harness.core.run import CaseRun, Run
from harness.core.secrets import MASK, Masked, redact
from harness.core.support.files import read_text
from harness.core.target.storage import Storage
from harness.core.user_values import masked_command
from harness.core.verdicts import blocker
from harness.kube.api.client import KubeClient
from harness.kube.case.observer import Observer
from harness.kube.case.placeholder import PLACEHOLDER, unobserved
from harness.kube.case.refusals import Rejected
from harness.kube.case.render import as_masked_yaml
from harness.kube.case.run_scope import RunScope
from harness.kube.fixtures import build_fixture
from harness.kube.labels import FAULTY_LABEL
from harness.kube.objects import Object, label, name_of
from harness.kube.pods.cluster import Cluster

Write = tuple[str, str, Object]  # the method, the path and the body


class _Signer:
    """An S3 client that makes no call. A URL is signed on the runner."""

    def __init__(self, client: Any) -> None:
        self.generate_presigned_url = client.generate_presigned_url

    def __getattr__(self, name: str) -> Any:
        return PLACEHOLDER


class _OfflineBucket(Bucket):
    def _connect(self) -> Any:
        return _Signer(super()._connect())


class _PreviewCluster(Cluster):
    """It sends no write, observes nothing, holds nothing, runs no command and reaches no bucket."""

    def __init__(self, client: KubeClient, case: CaseRun, writes: list[Write]) -> None:
        super().__init__(client.read_only(writes), case)

    def _connect(self, client: KubeClient) -> tuple[KubeClient, Observer]:
        return client, PLACEHOLDER

    def lease_accelerators(self, count: int) -> None:
        pass

    def bucket(self, storage: Storage) -> Bucket:
        return _OfflineBucket(self.case.target, storage)

    def run_command(self, command: Sequence[str], name: str = "") -> tuple[int, str]:
        self.case.warnings.append(f"It would then run: {masked_command(command)}")
        return 0, ""

    def fixture(self, name: str) -> Any:
        if name in registry.names(registry.PREVIEW_FIXTURES):
            return registry.load(registry.PREVIEW_FIXTURES, name)(self)
        return build_fixture(name, self)


def writes_of(client: KubeClient, execution: Execution, run: Run) -> tuple[list[Write], list[str]]:
    """What the case would send, and its warnings."""
    spec, writes = execution.spec, list[Write]()
    if not (spec.creates or spec.changes):
        return [], []
    module: dict[str, Any] = {"__file__": str(spec.file), "__name__": spec.file.stem}
    exec(compile(read_text(spec.file), str(spec.file), "exec", optimize=1), module)  # without its asserts
    function: Callable[..., None] = module[spec.function]
    wanted, registered = inspect.signature(function).parameters, registry.names(registry.CLUSTER_FIXTURES)
    if others := wanted.keys() - {"case_run", "target", "cluster", *registered}:
        why = f"it uses the fixture {others.pop()}, which could create things"
        raise UsageError(f"{spec.id} cannot be previewed: {why}.")
    with tempfile.TemporaryDirectory(prefix="mlconform-preview-") as scratch:
        run = replace(run, ledger=Ledger(run.id, Path(scratch)), out=Path(scratch))
        case = CaseRun(run, spec, execution.variant)
        with case.stack, unobserved():
            cluster = _PreviewCluster(client, case, writes)
            given = {"case_run": case, "target": run.target, "cluster": cluster}
            function(**{name: given.get(name) or cluster.fixture(name) for name in wanted})
    return writes, case.warnings


def preview(client: KubeClient, spec: CaseSpec, run: Run, *, server: bool) -> str:
    execution = Execution(spec, f"each-of-the-{spec.for_each}" if spec.for_each else spec.variant)
    blocked = blocker(execution, run.target, run.capabilities, run.blockers)
    if isinstance(blocked, Inconclusive):
        raise blocked
    try:
        writes, warnings = writes_of(client, execution, run)
    except Skip as skip:
        writes, warnings, blocked = [], [], blocked or skip
    except (Inconclusive, LookupError, AssertionError):
        if blocked is None:
            raise
        writes, warnings = [], []  # it cannot even be rendered without what is missing
    lines = [f"# It would not run here: {blocked}\n"] if blocked else []
    for method, path, manifest in writes:
        if method != "POST" or "metadata" not in manifest:
            lines.append(f"# It would then {method} {path}\n")
            continue
        hidden = [key for key in ("data", "stringData") if key in manifest and manifest["kind"] == "Secret"]
        lines.append(as_masked_yaml(manifest | {key: dict.fromkeys(manifest[key], MASK) for key in hidden}))
        if server:
            lines.append(f"# dry run: {_dry_run(RunScope(client, run), manifest)}\n")
    lines += [f"# {line}\n" for warning in warnings for line in warning.splitlines()]
    return Masked("".join(map(redact, lines))) or "# It creates nothing.\n"


def _dry_run(scope: RunScope, manifest: Object) -> str:
    if not scope.routes.serves(scope.kind_of(manifest)):
        return "not possible: the server lacks this kind"
    if not scope.settings.namespace and "namespace" in manifest["metadata"]:
        scope.namespace = "default"  # the run's own does not exist
        manifest = manifest | {"metadata": manifest["metadata"] | {"namespace": scope.namespace}}
    try:
        scope.dry_run(manifest)
    except Rejected as refusal:
        if label(manifest, FAULTY_LABEL):
            return "refused, as the case expects"
        # Fields are checked before admission, which then misses what only a real run creates.
        words = str(refusal.observed).replace(name_of(manifest), "")
        missed = "must be created before" in words or "no PriorityClass" in words or "not found" in words
        if not missed or "strict decoding" in words:
            raise
        return "its fields are valid; admission needs an object that only a real run creates"
    return "accepted"
