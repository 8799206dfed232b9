import pytest

from harness.kube.operators.kueue.check.judgement import by_the_rules
from harness.kube.operators.kueue.setup.from_files import read_setup


@pytest.fixture
def static():
    """What `check --static --json` prints, without a process of its own."""
    return lambda *paths, **options: by_the_rules(
        *read_setup([str(path) for path in paths], **options)
    ).as_json()
