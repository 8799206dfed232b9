"""Works out what is under test: a target file, a named cluster, or the lab."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from harness.core import paths
from harness.core.capabilities import sections
from harness.core.cases.catalog import CaseSpec, load_catalog
from harness.core.cases.kinds import SCHEDULER
from harness.core.cases.selection import select
from harness.core.errors import UsageError
from harness.core.support.nested import dig
from harness.core.target import Target, load_target
from harness.core.target.overrides import names_a_cluster
from harness.lab import Lab
from harness.lab.needs import components_for
from harness.lab.sites import SITES, components_of, file_of, nodes_of
from harness.lab.supervisor.components import choose

DEFAULT_FILE = Path("mlconform.yaml")
LAB_NOTICE = "No target was named, so this is the local lab, not your platform."


@dataclass(frozen=True)
class ChosenTarget:
    target: Target | None  # None is the lab, whose target exists only once it is up
    by_default: bool = False
    site: str | None = None

    @property
    def sections(self) -> Sequence[str]:
        return self.target.sections if self.target else sections()

    def sets(self, key: str) -> bool:
        """The lab's target, which does not exist yet, will give its consent to everything."""
        return self.target is None or self.target.sets(key)

    @property
    def listed_kinds(self) -> dict[str, list[str]]:
        """The lab lists none, so that a run builds only the operators of the variants that it names."""
        if self.target:
            return self.target.cluster.listed_kinds() if self.target.cluster else {}
        scheduler = dig(file_of(self.site or Lab().staged_site()), "target", "cluster", SCHEDULER)
        return {SCHEDULER: [scheduler]} if scheduler else {}

    def on_site(self, site: str | None) -> Self:
        if site is None:
            return self
        if self.target:
            raise UsageError("--site stages a kind of cluster on the lab. Give --target lab, or drop --site.")
        return replace(self, site=choose("site", site, SITES))

    def opted_in(self, spec: CaseSpec) -> bool:
        return self.sets(spec.opt_in or "")

    @cached_property
    def catalog(self) -> list[CaseSpec]:
        own = self.target.extensions if self.target else None
        cases = load_catalog(folder / "cases" for folder in paths.data_folders(own))
        if self.target:
            _check_references(self.target, cases)
        return cases

    @contextmanager
    def ready(
        self, cases: Sequence[CaseSpec], say: Callable[[str], None], *, build_images: bool = True
    ) -> Iterator[Target]:
        """The target, with the lab's components that these cases need running."""
        if self.target:
            yield self.target
            return
        lab, components = Lab(), components_for(cases, on_demand=build_images)
        with (
            lab.use([*components, *components_of(self.site)], say=say, nodes=nodes_of(self.site)) as file,
            lab.site(self.site, say) if self.site else nullcontext(),
        ):
            yield load_target(file)


def choose_target(named: str | None, context: str | None, *, gate: bool = False) -> ChosenTarget:
    """`gate` refuses to fall back to the lab, so that a gate cannot go green there by accident."""
    if named is not None and not named.strip():
        raise UsageError("--target is empty. Give a file, or `lab`.")
    named = (
        named or os.environ.get("MLCONFORM_TARGET") or (str(DEFAULT_FILE) if DEFAULT_FILE.exists() else None)
    )
    if named == "lab" or (named and Path(named).absolute() == Lab().target_file):
        if context:
            raise UsageError("--context names a cluster of your own, but the target is the lab. Drop one.")
        return ChosenTarget(None)
    if named or names_a_cluster(context):
        return ChosenTarget(load_target(Path(named).expanduser() if named else None, context))
    if gate:
        raise UsageError(
            "No target is named, and under CI=true or --strict the lab is not assumed. "
            "Give --target FILE, --context NAME, or --target lab."
        )
    return ChosenTarget(None, by_default=True)


def _check_references(target: Target, catalog: Sequence[CaseSpec]) -> None:
    """A waiver or a limit on a misspelt case would silently do nothing."""
    named = {f"waivers[{index}].case": [waiver.case] for index, waiver in enumerate(target.waivers)}
    named |= {f"limits.{case_id}": [case_id] for case_id in target.limits}
    named |= {f"profiles.{name}": own.required + own.optional for name, own in target.profiles.items()}
    for key, words in named.items():
        try:
            select([word.partition("[")[0] for word in words], catalog)
        except UsageError as error:
            raise UsageError(f"{target.file}: {key}: {error}") from None
