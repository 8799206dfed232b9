"""A case needs and creates what its fixtures declare, besides its own."""

import pytest

from harness.core import Need, UsageError, declares, registry
from harness.core.cases.catalog import load_catalog


@declares(needs=[Need.KUEUE, Need.PODS], prefers=[Need.DEVICE], creates=["Job"])
@declares(creates=["Secret"], changes=["Node"], when=["drain", "locked"])
class Tool:
    pass


@declares(needs=["kuue"])
def misspelt():
    pass


@pytest.fixture
def case_with(tmp_path, monkeypatch):
    added, names, load = {"tool": Tool, "misspelt": misspelt}, registry.names, registry.load
    monkeypatch.setattr(
        registry, "names", lambda group: [*names(group), *(added if group == registry.FIXTURES else ())]
    )
    monkeypatch.setattr(registry, "load", lambda group, name: added.get(name) or load(group, name))

    def read(declaration="", body="pass", fixture="tool", rest=""):
        source = f'@case("X1", title="t", {declaration})\ndef test_it({fixture}):\n    {body}\n{rest}'
        (tmp_path / "test_it.py").write_text(source)
        return load_catalog([tmp_path])[0]

    return read


def test_a_fixtures_declaration_joins_the_cases_own(case_with):
    spec = case_with('needs=[Need.TRAINER, Need.PODS], creates=["Job", "ConfigMap"]')
    assert spec.needs == (Need.PODS, Need.KUEUE, Need.TRAINER)
    assert spec.prefers == (Need.DEVICE,)
    assert spec.creates == ("Job", "ConfigMap")
    assert spec.changes == ()


@pytest.mark.parametrize(
    ("source", "holds"),
    [
        ({"body": "tool.drain()"}, True),
        ({"body": "tool.start(locked=True)"}, True),
        ({"rest": "def helper(tool):\n    tool.drain()"}, True),
        ({"body": "tool.start('drain')"}, False),
        ({"rest": "def test_another(tool):\n    tool.drain()"}, False),
    ],
)
def test_when_holds_only_for_a_case_that_uses_the_name(case_with, source, holds):
    spec = case_with(**source)
    assert spec.creates == (("Job", "Secret") if holds else ("Job",))
    assert spec.changes == (("Node",) if holds else ())


def test_what_the_case_only_prefers_is_not_needed(case_with):
    spec = case_with("prefers=[Need.KUEUE]")
    assert spec.needs == (Need.PODS,)
    assert spec.prefers == (Need.KUEUE, Need.DEVICE)


def test_what_the_case_needs_is_not_only_preferred(case_with):
    spec = case_with("needs=[Need.DEVICE]")
    assert Need.DEVICE in spec.needs
    assert spec.prefers == ()


def test_a_fixture_of_the_users_own_conftest_adds_nothing(case_with):
    assert case_with(fixture="unregistered").needs == ()


def test_a_misspelt_need_is_refused(case_with):
    with pytest.raises(UsageError, match=r"'kuue' is not a capability. Did you mean kueue\?"):
        _ = case_with(fixture="misspelt").needs
