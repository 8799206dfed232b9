"""Named sets of cases, some of which may not skip."""

from collections.abc import Collection, Mapping, Sequence

from harness.core.catalog import CaseSpec
from harness.core.documents import nearest
from harness.core.errors import UsageError
from harness.core.selection import select
from harness.core.target.policy import Profile

_HOSTED_CORE = {"hotload": ["C30-C37", "C39"], "finetune": ["C40-C44"], "provider": ["C50-C57"]}


def _built_in(sections: Collection[str]) -> dict[str, Profile]:
    """Few users have every hosted service, so a profile asks only for those that the target names."""
    named = [area for area in _HOSTED_CORE if area in sections]

    def core(areas: Sequence[str]) -> list[str]:
        return [word for area in areas for word in _HOSTED_CORE[area]]

    return {
        "smoke": Profile(required=["C2", "C7", "C8", "C12"]),
        "cluster": Profile(required=["C2-C13", "C15"], optional=["C1-C25"]),
        "hosted": Profile(required=core(named or list(_HOSTED_CORE)), optional=named),
        "acceptance": Profile(required=["C1-C15", "C22", "C23", *core(named)], optional=["C1-C25", *named]),
    }


def resolve_profile(
    name: str, own: Mapping[str, Profile], sections: Collection[str], catalog: Sequence[CaseSpec]
) -> tuple[list[CaseSpec], list[CaseSpec]]:
    """A profile's required cases and its optional ones. The target's own profiles win a clash."""
    profiles = _built_in(sections) | dict(own)
    if name not in profiles:
        raise UsageError(f"There is no profile {name!r}. {nearest(name, profiles)}")
    required = select(profiles[name].required, catalog)
    return required, [spec for spec in select(profiles[name].optional, catalog) if spec not in required]
