"""Operators add keys and facts of their own, and a slip in either is never read as unset."""

import pickle

import pytest

from harness.core import Section, UsageError
from harness.core.target import load_target
from harness.core.target.extensible import Extensible, extended
from harness.kube.facts import Facts
from harness.kube.operators.kueue.facts import KueueFacts
from harness.kube.operators.kueue.keys import KueueKeys


class Colour(Section):
    colour: str = "red"


class Size(Section):
    size: int = 1


@pytest.fixture
def target_with(tmp_path):
    def load(keys):
        (tmp_path / "target.yaml").write_text(f"cluster:\n  context: test\n  {keys}\n")
        return load_target(tmp_path / "target.yaml")

    return load


def section_with(*added):
    class Own(Extensible):
        size: int = 0

        @classmethod
        def added_keys(cls):
            return list(added)

    return extended(Own)


def test_added_keys_stand_beside_the_sections_own():
    section = section_with(Colour)(size=2, colour="blue")
    assert section.size == 2
    assert section.of(Colour).colour == "blue"


def test_keys_that_are_not_installed_have_their_defaults():
    assert section_with()().of(Colour).colour == "red"


@pytest.mark.parametrize(("added", "key"), [([Size], "size"), ([Colour, Colour], "colour")])
def test_a_key_that_is_defined_twice_is_refused(added, key):
    with pytest.raises(UsageError, match=f"Two installed packages define the target key {key}"):
        section_with(*added)


def test_a_worker_gets_the_operators_keys(target_with):
    target = target_with("kueue: {may_provision: true}")
    copy = pickle.loads(pickle.dumps(target))
    assert copy == target
    assert copy.file == target.file
    assert copy.cluster.of(KueueKeys).kueue.may_provision is True


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("kueu: {}", "cluster.kueu: is not a known key. Did you mean kueue?"),
        (
            "kueue: {may_provison: true}",
            "cluster.kueue.may_provison: is not a known key. Did you mean may_provision?",
        ),
    ],
)
def test_a_misspelt_key_of_an_operator_is_named_with_its_line(target_with, keys, message):
    with pytest.raises(UsageError) as refused:
        target_with(keys)
    assert f"target.yaml:3: {message}" in str(refused.value)


def test_reading_a_misspelt_key_raises(target_with):
    with pytest.raises(AttributeError):
        _ = target_with("").cluster.of(KueueKeys).kueue.may_provison


@pytest.mark.parametrize("facts", [Facts(), Facts().of(KueueFacts)], ids=["of Kubernetes", "of an operator"])
def test_reading_or_setting_a_misspelt_fact_raises(facts):
    with pytest.raises(AttributeError):
        _ = facts.would_blok
    with pytest.raises(AttributeError):
        facts.would_blok = True
