"""Users' text cannot issue a workflow command."""

import json
import re

import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.core.support.output import defused, guarded
from harness.kube.case.render import as_yaml

PIECES = ["::", ":", "error", "#", "##[", "[", "]", " ", "\n", "\r", "\xa0", "\\", '"', "'", "é", "x " * 70]
texts = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)


def commands(printed):
    """The lines that GitHub's runner would try to obey."""
    return [line for line in re.split("[\r\n]", printed) if line.lstrip().startswith("::") or "##[" in line]


@seeded
@given(st.lists(texts, max_size=5))
def test_no_way_of_splitting_the_writes_gets_one_through(tmp_path_factory, writes):
    file = tmp_path_factory.getbasetemp() / "printed"
    with file.open("w", encoding="utf-8") as stream:
        guarded(stream).writelines(writes)
    printed = file.read_bytes().decode()
    assert commands(printed) == []
    assert printed.replace("\\u003a", ":").replace("\\u005b", "[") == "".join(writes)


@seeded
@given(st.dictionaries(texts, st.lists(texts, max_size=2), max_size=2))
def test_json_and_yaml_keep_their_meaning(data):
    assert json.loads(defused(json.dumps(data, indent=1))) == data
    assert yaml.safe_load(defused(as_yaml(data))) == data
