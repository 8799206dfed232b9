"""Prints what a case would submit, by running the case itself with creation and observation switched off."""

import inspect
from collections.abc import Callable
from typing import Any

from harness.core.catalog import CaseSpec
from harness.core.errors import Inconclusive, Skip, UsageError
from harness.core.files import read_text
from harness.core.run import CaseRun, Run
from harness.core.secrets import MASK
from harness.core.selection import Slot
from harness.core.verdicts import blocker
from harness.kube.client import KubeClient
from harness.kube.cluster import Cluster
from harness.kube.objects import Object, name_of
from harness.kube.render import as_yaml
from harness.kube.sandbox import Sandbox
from harness.kube.site import Rejected, Site
from harness.kube.toolkit import TOOLS


def rehearse(client: KubeClient, spec: CaseSpec, run: Run) -> list[Object]:
    manifests: list[Object] = []
    if not spec.creates:
        return manifests
    Sandbox(Site(client, run, rehearsal=manifests)).create()
    case = CaseRun(run, spec)
    cluster = Cluster(client, case, manifests)
    module: dict[str, Any] = {"__file__": str(spec.file), "__name__": spec.file.stem}
    exec(compile(read_text(spec.file), str(spec.file), "exec", optimize=1), module)  # without its asserts
    module["expect"] = lambda *judged: None
    function: Callable[..., None] = module[spec.function]
    fixtures = {"case_run": case, "target": run.target} | {
        name: make(cluster) for name, make in TOOLS.items()
    }
    wanted = inspect.signature(function).parameters
    if others := wanted.keys() - fixtures.keys():
        raise UsageError(
            f"{spec.id} cannot be previewed: it uses the fixture {others.pop()}, which could create things."
        )
    function(**{name: fixtures[name] for name in wanted})
    return manifests


def preview(client: KubeClient, spec: CaseSpec, run: Run, *, server: bool) -> str:
    blocked = blocker(Slot(spec), run.target, run.capabilities, {})
    if isinstance(blocked, Inconclusive):
        raise blocked
    try:
        manifests = rehearse(client, spec, run)
    except (Skip, LookupError, AssertionError):
        if blocked is None:
            raise
        manifests = []  # it cannot even be rendered without what is missing
    lines = [f"# It would not run here: {blocked}\n"] if blocked else []
    for manifest in manifests:
        hidden = {"data": dict.fromkeys(manifest["data"], MASK)} if manifest["kind"] == "Secret" else {}
        lines.append(as_yaml(manifest | hidden))
        if server:
            lines.append(f"# dry run: {_dry_run(Site(client, run), manifest, manifests)}\n")
    return "".join(lines) or "# It creates nothing.\n"


def _dry_run(site: Site, manifest: Object, manifests: list[Object]) -> str:
    if not site.routes.serves(manifest["kind"]):
        return "not possible: the server lacks this kind"
    if not site.settings.namespace and "namespace" in manifest["metadata"]:
        site.namespace = "default"  # the run's own does not exist
        manifest = manifest | {"metadata": manifest["metadata"] | {"namespace": site.namespace}}
    try:
        site.dry_run(manifest)
    except Rejected as refusal:
        # Fields are checked before admission, which then misses what only a real run creates.
        words = str(refusal.observed).replace(name_of(manifest), "")
        missed = "must be created before" in words or "no PriorityClass" in words or "not found" in words
        if not missed or "strict decoding" in words:
            raise
        return "its fields are valid; admission needs an object that only a real run creates"
    return "accepted"
