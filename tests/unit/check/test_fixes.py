"""Each mistake is found by its rule and named once, and doing what the fix says leaves nothing to report."""

import re
from pathlib import Path

import pytest
import yaml

from harness.core.support.nested import dig, dotted, leaves
from harness.queues.rule_ids import RuleId
from tests.check.production import production
from tests.check.setups import written
from tests.unit.check.mistakes import GONE, MISTAKES, put

# tests/check/test_real_kueue.py follows the fixes of the first three, and tests/explain that of stuck work.
NOT_BY_THE_RULES = {
    "never-admitted",
    "inference-evicted",
    "inference-not-restored",
    "stuck-work",
    "not-checked",
}


def reported(static, tmp_path, setup, **options):
    result = static(written(tmp_path, setup.values()), inference=["inference"], **options)
    return [one for one in result["findings"] if one["level"] in ("failure", "warning") or one["blocking"]]


def title_of(obj):
    metadata = obj.get("metadata", {})
    return (
        f"{obj['kind']} {'/'.join(metadata[key] for key in ('namespace', 'name') if key in metadata)}".strip()
    )


def key_of(obj, field):
    """Keys may hold dots, so the longest start that the object has is looked for."""
    starts = {key[:length] for key, _ in leaves(obj) for length in range(len(key) + 1)}
    known = max(
        (key for key in starts if re.match(rf"{re.escape(dotted(key))}($|[.\[])", field) or not key), key=len
    )
    rest = field.removeprefix(dotted(known)).lstrip(".")
    return (*known, *([rest] if "/" in rest else filter(None, rest.split("."))))


def follow(setup, finding):
    """Does what the first clause of the fix says, to the field that the finding names."""
    name = next(name for name, obj in setup.items() if title_of(obj) == finding["object"])
    key, fix = key_of(setup[name], finding["field"]), finding["fix"]
    value, above = dig(setup[name], *key), "/".join(map(str, (name, *key[:-1])))
    word = r"(\{.*\}|\S+?)(?:[,.?](?= |$)| |$)"
    if found := re.match(rf"(?:Set it to|(?:Raise|Lower) \w+ to) {word}", fix):
        put(
            setup,
            above,
            yaml.safe_load(found[1]) if "annotations" not in key else found[1].strip('"'),
            key[-1],
        )
        for limit, other, amount in re.findall(r"the (\w+Limit) of (\S+) to (\d+)", fix):
            put(setup, "/".join(map(str, (other, *key[:-1], limit))), int(amount))
    elif (found := re.match(rf"Did you mean {word}", fix)) and isinstance(value, str):
        put(setup, above, found[1], key[-1])
    elif found := re.match(rf"(?:Write|Did you mean) {word}", fix):
        put(setup, above, GONE, key[-1])
        put(setup, above, value, found[1])
    elif found := re.match(rf"Move it to {word}", fix):
        put(setup, above, GONE, key[-1])
        put(setup, f"{name}/{found[1].replace('.', '/')}", value, key[-1])
    elif found := re.match(rf"Add {word}$", fix):
        value.append(found[1])
    else:
        assert fix.startswith("Remove it"), fix
        put(setup, above, GONE, key[-1])


def test_the_sound_setup_draws_nothing(static, tmp_path):
    result = static(written(tmp_path, production().values()), inference=["inference"])
    assert result["findings"] == []
    assert {job["outcome"] for job in result["jobs"]} == {"admitted"}
    assert len(result["jobs"]) == 14


def test_every_rule_has_a_mistake():
    assert set(RuleId) - {one.rule for one in MISTAKES.values()} == NOT_BY_THE_RULES


def test_what_is_not_checked_is_once_the_files_have_what_it_names(static, tmp_path):
    setup = production()
    setup["experiments"]["spec"]["namespaceSelector"] = {"matchLabels": {"queued": "yes"}}
    namespace = setup.pop("namespace research")
    [gap] = static(written(tmp_path, setup.values()))["findings"]
    assert (gap["rule"], gap["fix"]) == ("not-checked", "Its Namespace is not among the files.")
    assert static(written(tmp_path, [*setup.values(), namespace]))["findings"] == []


def test_the_manual_lists_every_rule_and_no_other():
    page = (Path(__file__).parents[3] / "docs" / "own-setup" / "check.md").read_text()
    table = page.partition("## The rules")[2].partition("\n## ")[0]
    cells = (line.split("|")[1] for line in table.splitlines() if line.startswith("| `"))
    assert {name for cell in cells for name in re.findall(r"`([^`]+)`", cell)} == set(RuleId)


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_is_named_once_and_its_fix_mends_it(static, tmp_path, name):
    mistake, setup = MISTAKES[name], production()
    mistake.make(setup)
    found = reported(static, tmp_path, setup, **mistake.options)
    assert [(one["rule"], one["level"]) for one in found] == [(mistake.rule, mistake.level)], found
    if mistake.mend:
        words, mend = mistake.mend
        assert words in found[0]["fix"]
        mend(setup)
    else:
        follow(setup, found[0])
    assert reported(static, tmp_path, setup, **mistake.options) == []
