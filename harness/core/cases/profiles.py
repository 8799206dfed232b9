"""Named sets of cases, some of which may not skip."""

from collections.abc import Callable, Collection, Mapping, Sequence

from harness.core.cases.catalog import CaseSpec
from harness.core.cases.selection import OptedIn, select
from harness.core.errors import UsageError
from harness.core.support.documents import nearest
from harness.core.target.policy import Profile


def built_in_profiles(catalog: Sequence[CaseSpec]) -> list[str]:
    return sorted({name for spec in catalog for name in (*spec.required_in, *spec.optional_in)})


def resolve_profile(
    name: str,
    own: Mapping[str, Profile],
    sections: Collection[str],
    catalog: Sequence[CaseSpec],
    opted_in: OptedIn = lambda spec: False,
    sets: Callable[[str], bool] = lambda key: False,
) -> tuple[list[CaseSpec], list[CaseSpec]]:
    """A profile's required cases and its optional ones. The target's own profiles win a clash."""
    if name in own:
        joinable = [spec for spec in catalog if not spec.alone]
        required = select(own[name].required, joinable, opted_in)
        optional = select(own[name].optional, joinable, opted_in)
        return required, [spec for spec in optional if spec not in required]
    if name not in built_in_profiles(catalog):
        raise UsageError(
            f"There is no profile {name!r}. {nearest(name, [*built_in_profiles(catalog), *own])}"
        )
    # Few users have every hosted service, so a profile asks only for those that the target names.
    named = [spec for spec in catalog if spec.sections <= {"cluster", *sections}]
    raised = [spec for spec in named if name in spec.optional_in and any(map(sets, spec.required_with))]
    asked = [spec for spec in named if not spec.required_with or any(map(sets, spec.required_with))]
    required = [spec for spec in asked if name in spec.required_in or spec in raised]
    optional = [spec for spec in named if name in spec.optional_in and spec not in raised]
    return required or [spec for spec in catalog if name in spec.required_in], optional
