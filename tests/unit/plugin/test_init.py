"""`mlconform init` without a context."""

import yaml


def test_it_lists_the_contexts_and_assumes_none(mlconform, tmp_path):
    contexts = [{"name": name, "context": {"cluster": "c", "user": "u"}} for name in ("prod", "my lab")]
    (tmp_path / "config").write_text(yaml.safe_dump({"current-context": "prod", "contexts": contexts}))
    ran = mlconform("init", "--kubeconfig", "config")
    assert ran.code == 2, ran.output
    assert not (tmp_path / "mlconform.yaml").exists()
    assert ran.stderr.endswith("\n  mlconform init --context prod\n  mlconform init --context 'my lab'\n")
