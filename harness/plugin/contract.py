"""What a report records of the target: its settings, limits, waivers and stand-ins."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from harness.core.capabilities import registered_needs
from harness.core.cases.catalog import CaseSpec
from harness.core.cases.declarations import label_of
from harness.core.support.units import guessed_label
from harness.core.target import Target
from harness.core.target.policy import Limit
from harness.core.user_values import URL_SECRETS, masked
from harness.core.verdicts import terms_of
from harness.report.model import Contract, LabelledLimit, WaiverOutcome

NOT_SHOWN = "[not shown]"
# A target holds no secret by design, but nothing keeps one out of these.
_FREE_FORM = re.compile(r"env|options|patches|headers|annotations|args|(\w+_)?command")


def stand_ins_to_name(target: Target, used: Collection[str]) -> dict[str, str]:
    """One whose name is no section's or capability's cannot be traced to cases, and is always named."""
    traceable = registered_needs()
    return {
        name: sentence
        for name, sentence in target.stand_ins.items()
        if name in used or name.partition("[")[0] not in traceable
    }


def _shown(value: Any, hidden: bool = False) -> Any:
    if isinstance(value, dict):
        return {key: _shown(item, hidden or bool(_FREE_FORM.fullmatch(key))) for key, item in value.items()}
    if isinstance(value, list):
        return [_shown(item, hidden) for item in value]
    if hidden:
        return NOT_SHOWN
    return URL_SECRETS.sub(NOT_SHOWN, value) if isinstance(value, str) else value


def contract_of(target: Target, catalog: Sequence[CaseSpec]) -> Contract:
    specs = {spec.id: spec for spec in catalog}

    def labelled(result_id: str, name: str, limit: Limit) -> LabelledLimit:
        spec = specs.get(result_id.partition("[")[0])
        label = label_of(spec, name) if spec else guessed_label(name)
        return LabelledLimit(**label.model_dump(), **limit.model_dump())

    return Contract(
        target=_shown(masked(target.given())),
        capabilities=list(map(str, target.capabilities)),
        limits={
            result_id: {name: labelled(result_id, name, limit) for name, limit in limits.items()}
            for result_id, limits in target.limits.items()
        },
        waivers=[WaiverOutcome(terms=terms_of(waiver)) for waiver in target.waivers],
    )
