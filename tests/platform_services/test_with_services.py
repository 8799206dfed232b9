"""The other ways in which a cluster may offer each service. `selfcheck platform` covers the lab's usual ones."""

import re
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
import yaml

from harness.lab import Lab
from harness.lab.cluster.api import kube_object, path_of
from harness.lab.faults.platform import devices_seen, drivers_advertised
from harness.lab.faults.registry import find_fault
from harness.lab.faults.tools import admin, existing, until
from harness.lab.selfcheck import try_fault

pytestmark = pytest.mark.full
GATEWAYS = "gateway.networking.k8s.io/v1"


@pytest.fixture(scope="module")
def lab():
    """A lab of their own, since an add-on stays for as long as its cluster does."""
    folder = Path(tempfile.mkdtemp(prefix="mlc-"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLCONFORM_STATE", str(folder))
        own = Lab()
        with own.use(["traefik", "prometheus-adapter", "device-exporter", "karpenter"]):
            yield own
    shutil.rmtree(folder, ignore_errors=True)


def passed(ran):
    assert set(ran.verdicts.values()) == {"pass"}, ran.output
    assert ran.code == 0, ran.output
    return ran.report["cases"][0]


def would_run(told):
    return re.findall(r"^  (C\d+)", told.partition("Would run")[2].partition("\n\n")[0], re.MULTILINE)


def test_init_and_doctor_show_what_was_found(mlconform, lab):
    context = yaml.safe_load(lab.kubeconfig.read_text())["current-context"]
    assert mlconform("init", "--context", context, "--kubeconfig", lab.kubeconfig).code == 0
    told = mlconform("doctor", "platform").stdout
    for found in (
        "gateways/shared",
        "monitoring/prometheus:9090",
        "custom.metrics",
        "simulated",
        "dcgm-exporter",
    ):
        assert found in told
    assert would_run(told) == ["C61", "C63", "C64"], told
    told = " ".join(told.split())
    assert "sets no cluster.gateway" in told
    assert "sets no cluster.scale_test" in told


def test_the_server_accepts_every_preview(mlconform):
    ran = mlconform("preview", "C60-C66", "C68", "--server", target={})
    assert ran.code == 0, ran.output
    assert {"Gateway", "HTTPRoute", "HorizontalPodAutoscaler"} <= {
        line.removeprefix("kind: ") for line in ran.stdout.splitlines()
    }


def test_a_route_joins_a_named_gateway_and_leaves_it_as_it_was(mlconform, lab):
    path = path_of(GATEWAYS, "Gateway", "gateways", "shared")
    before = admin(lab).get(path)
    passed(
        mlconform(
            "run", "C60", target={"cluster": {"gateway": {"class_name": None, "name": "gateways/shared"}}}
        )
    )
    assert admin(lab).get(path)["metadata"]["generation"] == before["metadata"]["generation"]


def test_a_gateway_that_takes_no_route_from_here_is_not_broken(mlconform, lab):
    only = {"namespaces": {"from": "Selector", "selector": {"matchLabels": {"routes": "yes"}}}}
    listener = {
        "name": "web",
        "port": 8000,
        "protocol": "HTTP",
        "hostname": "*.acme.test",
        "allowedRoutes": only,
    }
    settings = {"gateway": {"class_name": None, "name": "gateways/picky"}}
    spec = {"gatewayClassName": "traefik", "listeners": [listener]}
    with existing(lab, kube_object(GATEWAYS, "Gateway", "picky", "gateways", spec=spec)):
        refused = mlconform("run", "C60", target={"cluster": settings}).case("C60")
        passed(
            mlconform("run", "C60", target={"cluster": settings | {"namespace_labels": {"routes": "yes"}}})
        )
    assert refused["verdict"] == "error", refused["reason"]
    assert refused["reason_code"] == "site_rule", refused["reason"]


def test_an_hpa_scales_by_the_external_metrics_api(mlconform):
    case = passed(mlconform("run", "C61", target={"cluster": {"pod_autoscaler": {"api": "external"}}}))
    assert case["metrics"]["metrics_api"] == "external"


def test_an_adapter_with_no_rule_for_the_metric_is_not_broken(mlconform):
    changes = {"cluster": {"pod_autoscaler": {"metric": "unknown"}}, "timeouts": {"cluster": {"rescale": 10}}}
    case = mlconform("run", "C61", target=changes).case("C61")
    assert case["verdict"] == "error", case["reason"]
    assert case["reason_code"] == "site_rule", case["reason"]


@pytest.mark.parametrize(("vendor", "from_monitoring"), [("dcgm-4.9", False), ("amd", True)])
def test_other_metric_names_and_the_monitoring_system_serve_as_well(mlconform, lab, vendor, from_monitoring):
    lab.control("device-exporter", "configure", vendor=vendor)
    try:
        ran = mlconform(
            "run", "C63", target={"cluster": {"device_metrics": {"from_monitoring": from_monitoring}}}
        )
    finally:
        lab.control("device-exporter", "configure")
    passed(ran)
    assert "exporter is a stand-in" in ran.output


def test_a_pool_with_more_room_than_the_cap_is_not_filled(mlconform):
    pool = {"node_selector": {"karpenter.sh/nodepool": None, "kubernetes.io/hostname": "node-1"}}
    case = mlconform("run", "C62", target={"cluster": {"scale_test": pool, "accelerator": {"max": 2}}}).case(
        "C62"
    )
    assert case["verdict"] == "skip", case["reason"]
    assert case["reason_code"] == "unsafe", case["reason"]


def test_a_node_that_a_foreign_pod_keeps_is_an_error_and_stays(mlconform, lab):
    client, pool = admin(lab), {"karpenter.sh/nodepool": "simulated"}
    running = mlconform.start("run", "C62", target={"timeouts": {"cluster": {"node_removal": 15}}})
    until("a new node", lambda: list(client.items("/api/v1/nodes", labelSelector="karpenter.sh/nodepool")))
    spec = {
        "nodeSelector": pool,
        "tolerations": [{"operator": "Exists"}],
        "containers": [{"name": "a", "image": "a"}],
    }
    with existing(lab, kube_object("v1", "Pod", "foreign", "default", spec=spec)):
        case = running.wait().case("C62")
        assert client.get(f"/api/v1/nodes/{case['metrics']['new_node']}")
    assert case["verdict"] == "error", case["reason"]
    assert "default/foreign" in case["reason"], case["reason"]


def test_c65_and_c68_pass_on_good_answers(mlconform, lab):
    with contextmanager(drivers_advertised)(lab, {"node-1": "580.65.06", "node-2": "580.65.6"}) as changes:
        ran = mlconform("run", "C65", target=changes)
    assert ran.verdicts == {"C65[node-1]": "pass", "C65[node-2]": "pass"}, ran.output
    with contextmanager(devices_seen)('[os.environ["POD_NAME"]]') as changes:
        passed(mlconform("run", "C68", target=changes))


@pytest.mark.parametrize(
    ("case", "name"),
    [("C65", "one-node-differs"), ("C68", "both-see-every-device"), ("C68", "one-device-for-both")],
)
def test_c65_and_c68_fail_on_bad_answers(lab, tmp_path, case, name):
    trial = try_fault(lab, find_fault(case, name), tmp_path)
    assert trial.outcome == "caught", trial.detail


def bare_crd(kind, plural, group, version):
    """It stores anything, and no controller acts on it."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    versions = [{"name": version, "served": True, "storage": True, "schema": schema}]
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural},
        "versions": versions,
    }
    return kube_object("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural}.{group}", spec=spec)


def test_what_is_submitted_where_keda_and_the_prometheus_operator_have_their_kinds(mlconform, lab):
    group, client = "monitoring.coreos.com", admin(lab)
    kinds = [("ServiceMonitor", "servicemonitors", group, "v1"), ("Prometheus", "prometheuses", group, "v1")]
    selectors = {
        "serviceMonitorSelector": {"matchLabels": {"release": "kps"}},
        "serviceMonitorNamespaceSelector": {"matchLabels": {"scraped": "yes"}},
    }
    with existing(
        lab, *(bare_crd(*each) for each in [*kinds, ("ScaledObject", "scaledobjects", "keda.sh", "v1alpha1")])
    ):
        until(
            "the kinds",
            lambda: client.get("/apis/keda.sh/v1alpha1") and client.get(f"/apis/{group}/v1/prometheuses"),
        )
        with existing(lab, kube_object(f"{group}/v1", "Prometheus", "main", "monitoring", spec=selectors)):
            told = mlconform("doctor", "C61", "C64", target={}).stdout
            shown = mlconform(
                "preview", "C61", "C64", target={"cluster": {"namespace_labels": {"scraped": "yes"}}}
            )
    assert would_run(told) == ["C61"], told
    assert "takes ServiceMonitors only from" in told
    by_kind = {obj["kind"]: obj for obj in yaml.safe_load_all(shown.stdout) if obj}
    assert by_kind["ServiceMonitor"]["metadata"]["labels"]["release"] == "kps", shown.output
    assert (
        by_kind["ScaledObject"]["spec"]["scaleTargetRef"]["name"] == by_kind["Deployment"]["metadata"]["name"]
    )
    assert "HorizontalPodAutoscaler" not in by_kind
