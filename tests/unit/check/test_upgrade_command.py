"""C29's command knows of the target's cluster alone."""

import json

from harness.kube.api import kubeconfig
from harness.kube.api.kubeconfig import only_context
from harness.kube.case.command import environment_for


def test_the_kubeconfig_has_the_targets_context_alone(tmp_path):
    names = ("production", "staging")
    both = {
        "current-context": "production",
        "contexts": [
            {"name": n, "context": {"cluster": n, "user": n, "namespace": f"in-{n}"}} for n in names
        ],
        "clusters": [{"name": n, "cluster": {"server": f"https://{n}.invalid"}} for n in names],
        "users": [{"name": n, "user": {"tokenFile": f"{n}.txt"}} for n in names],
    }
    (tmp_path / "config").write_text(json.dumps(both))
    config = only_context(tmp_path / "config", "staging")
    assert "production" not in json.dumps(config)
    assert config["current-context"] == "staging"
    assert config["contexts"][0]["context"]["namespace"] == "in-staging"
    assert config["users"][0]["user"] == {"tokenFile": str(tmp_path / "staging.txt")}


def test_in_a_pod_it_has_the_service_account(tmp_path, monkeypatch):
    monkeypatch.setattr(kubeconfig, "SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "api.invalid")
    (tmp_path / "token").touch()
    config = only_context(None, None)
    assert config["clusters"][0]["cluster"]["server"].startswith("https://api.invalid:")
    assert config["users"][0]["user"] == {"tokenFile": str(tmp_path / "token")}


def test_no_variable_steers_it_elsewhere(tmp_path):
    steering = (
        "KUBECONFIG KUBERC KUBERNETES_MASTER HELM_KUBECONTEXT HELM_KUBEAPISERVER HELM_KUBETOKEN KUBE_CTX"
    )
    others = {"KUBE_VERSION": "1", "HELM_NAMESPACE": "kueue-system"}
    given = environment_for(tmp_path, dict.fromkeys(steering.split(), "production") | others)
    assert "production" not in given.values()
    assert given["KUBECONFIG"] == str(tmp_path)
    assert given.items() >= others.items()
