"""`plan` against what happens when the change is really applied."""

import json
import random
import ssl
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import zip_longest
from pathlib import Path

import httpx
import pytest

from harness.kube.api.client import REVIEWS
from harness.lab.cluster.api import until
from harness.lab.install import kubernetes
from harness.lab.install.programs import run
from tests.check.setups import kube_object, written
from tests.plan.clusters import moves, planned_moves, team, work

RBAC = "rbac.authorization.k8s.io"


@contextmanager
def as_a_reader(cluster, folder):
    """A target whose every request is noted, and made by a user who may only read."""
    rules = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}]
    role, user = ({"apiGroup": RBAC, "kind": kind, "name": "reader"} for kind in ("ClusterRole", "User"))
    binding = kube_object(f"{RBAC}/v1", "ClusterRoleBinding", "reader", roleRef=role, subjects=[user])
    cluster.apply([kube_object(f"{RBAC}/v1", "ClusterRole", "reader", rules=rules), binding])
    info, requests = cluster.lab.started("cluster").info, []
    tls = ssl.create_default_context(cafile=Path(info["pki"], "ca.crt"))
    tls.load_cert_chain(Path(info["pki"], "admin.pem"))
    server = httpx.Client(base_url=info["server"], verify=tls, trust_env=False, timeout=60)
    server.headers["Impersonate-User"] = "reader"
    until("the role to count", lambda: server.get("/api/v1/namespaces").is_success)

    class Relay(BaseHTTPRequestHandler):
        def relay(self):
            requests.append((self.command, self.path))
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = {key: self.headers[key] for key in ("Accept", "Content-Type") if key in self.headers}
            reply = server.request(self.command, self.path, content=sent, headers=headers)
            self.send_response(reply.status_code)
            self.send_header("Content-Type", reply.headers["Content-Type"])
            self.end_headers()
            self.wfile.write(reply.content)

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay

    with closing(server), ThreadingHTTPServer(("127.0.0.1", 0), Relay) as relay:
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        kubeconfig = {
            "clusters": [{"name": "it", "cluster": {"server": f"http://127.0.0.1:{relay.server_port}"}}],
            "users": [{"name": "it", "user": {"token": "none-is-needed"}}],
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        }
        (folder / "kubeconfig").write_text(json.dumps(kubeconfig))
        target = {"name": "read", "cluster": {"kubeconfig": str(folder / "kubeconfig"), "context": "it"}}
        (folder / "target.yaml").write_text(json.dumps(target))
        yield folder / "target.yaml", requests
        relay.shutdown()


def with_secrets(job):
    container = job["spec"]["template"]["spec"]["containers"][0]
    container |= {"env": [{"name": "KEY", "value": "planted-in-env"}], "args": ["--key=planted-in-args"]}
    return job


@pytest.fixture
def change(cluster):
    """It moves 32 accelerators from a queue that is using them to one that has a job waiting."""
    cluster.apply([kube_object("v1", "Namespace", "ml"), *team("a", "ml", 64), *team("b", "ml", 32)])
    sizes = {"large": ("a", 48), "small": ("a", 16), "first": ("b", 32)}
    cluster.apply(
        with_secrets(work(name, "ml", *size, "low" if name == "large" else "usual"))
        for name, size in sizes.items()
    )
    until("all to run", lambda: [runs for runs, _ in cluster.jobs().values()] == [True] * 3)
    cluster.apply([with_secrets(work("second", "ml", "b", 32))])
    until("the last to wait", lambda: len(cluster.jobs()) == 4)
    return [*team("a", "ml", 32), *team("b", "ml", 64)]


def test_moving_quota_evicts_the_borrower_and_only_reads_to_say_so(mlconform, cluster, change, tmp_path):
    before = cluster.jobs()
    asked = with_secrets(work("asked", "ml", "a", 200))

    with as_a_reader(cluster, tmp_path) as (target, requests):
        options = ["--target", target, "--json", "--out", tmp_path / "out"]
        ran = mlconform("plan", written(tmp_path, [*change, asked]), *options, env={"GITHUB_ACTIONS": "true"})
    assert ran.code == 1, ran.output
    assert {method for method, path in requests if path != REVIEWS} == {"GET"}
    assert "planted" not in ran.output + "".join(file.read_text() for file in ran.out.iterdir())

    plan = json.loads(ran.stdout)
    (evicted,) = plan["evicted"]
    assert (evicted["kind"], evicted["name"], evicted["size"]) == ("Job", "large", {"nvidia.com/gpu": "48"})
    assert [one["name"] for one in evicted["for"]] == ["second"]
    assert [one["name"] for one in plan["never"]] == ["asked"]
    assert [(row["before"], row["after"]) for row in plan["usage"]] == [(64, 16), (32, 64)]
    assert plan["may_differ"] == []
    cluster.apply(change)
    until("the lab to do the same", lambda: moves(before, cluster.jobs()) == planned_moves(ran))


@pytest.mark.full
def test_it_says_the_same_from_an_export_and_from_kubectls_output(mlconform, cluster, change, tmp_path):
    with as_a_reader(cluster, tmp_path) as (target, requests):
        exported = mlconform("export", "--target", target)
        listed = "resourceflavors,clusterqueues,localqueues,workloads"
        kubectl = [
            kubernetes.install(print)["kubectl"],
            "--kubeconfig",
            tmp_path / "kubeconfig",
            "--context=it",
        ]
        assert exported.code == 0, exported.stderr
        assert {method for method, _ in requests} == {"GET"}
        dumped = run([*kubectl, f"--cache-dir={tmp_path}/cache", "get", listed, "-A", "-o", "yaml"])
    assert "planted" not in exported.output
    assert "planted" in dumped

    for text in (exported.stdout, dumped):
        (state := tmp_path / "state").write_text(text)
        ran = mlconform(
            "plan", "--state", state, written(tmp_path, change), "--json", "--out", tmp_path / "out"
        )
        assert planned_moves(ran) == {"ml": ({"large"}, {"second"})}
        assert "planted" not in ran.output + "".join(file.read_text() for file in ran.out.iterdir())


class Draw:
    """A cohort that is full, with some work waiting, and a change to it."""

    def __init__(self, source, tag):
        self.source, self.tag, self.jobs = source, tag, []
        self.queues = {f"{tag}-{letter}": self.policy() for letter in "abc"[: source.randint(2, 3)]}
        for name, spec in self.queues.items():
            first = source.choice([2, 4, 4, 6])
            self.submit(name, first, ["low", "usual"])
            # Now and then another queue's job borrows the rest.
            self.submit(
                self.any_queue() if source.random() < 0.2 else name,
                spec["accelerators"] - first,
                ["low", "usual"],
            )
        self.wanting = self.any_queue()
        for name in [self.wanting, *[self.any_queue()] * (source.random() < 0.3)]:
            self.submit(name, source.choice([2, 4, 4]), ["low"])

    def policy(self):
        choose = self.source.choice
        preemption = {
            "reclaimWithinCohort": choose(["Any"] * 6 + ["LowerPriority", "Never"]),
            "withinClusterQueue": choose(["LowerPriority"] * 4 + ["Never"]),
        }
        strategy = choose(["BestEffortFIFO"] * 4 + ["StrictFIFO"])
        return {"accelerators": choose([8, 8, 12]), "preemption": preemption, "queueingStrategy": strategy}

    def any_queue(self):
        return self.source.choice(list(self.queues))

    def submit(self, queue, accelerators, priorities):
        self.jobs.append(
            work(f"j{len(self.jobs)}", self.tag, queue, accelerators, self.source.choice(priorities))
        )

    def setup(self):
        return [
            one for name, spec in self.queues.items() for one in team(name, self.tag, reclaim=None, **spec)
        ]

    def change(self):
        source, taker = self.source, self.queues[self.wanting]
        giver = source.choice([spec for spec in self.queues.values() if spec is not taker])
        match source.choice(["move"] * 5 + ["job"] * 4 + ["policy", "grow", "drain"]):
            case "move":
                amount = source.choice([4, 4, 8])
                giver["accelerators"] -= amount
                taker["accelerators"] += amount
            case "job":
                return [work("new", self.tag, self.any_queue(), source.choice([2, 4, 6]), "high")]
            case "policy":
                taker["preemption"] = {"reclaimWithinCohort": "Any", "withinClusterQueue": "LowerPriority"}
            case "grow":
                taker["accelerators"] += source.choice([2, 4, 8])
            case "drain":
                giver["stopPolicy"] = "HoldAndDrain"
        return self.setup()


@pytest.mark.full
def test_fifty_changes_do_on_the_lab_what_was_planned(mlconform, cluster, tmp_path):
    source = random.Random(31)
    draws = [Draw(source, f"d{number}") for number in range(50)]
    cluster.create(kube_object("v1", "Namespace", draw.tag) for draw in draws)
    cluster.create(one for draw in draws for one in draw.setup())
    cluster.create(one for turn in zip_longest(*(draw.jobs for draw in draws)) for one in turn if one)
    before = cluster.settled(sum(len(draw.jobs) for draw in draws))
    change = [one for draw in draws for one in draw.change()]

    ran = mlconform("plan", written(tmp_path, change), "--target", cluster.lab.target_file, "--json")
    planned, plan = planned_moves(ran), json.loads(ran.stdout)
    assert cluster.jobs() == before
    cluster.apply(one for one in change if one["kind"] != "LocalQueue")
    real = moves(before, cluster.settled(len(before) + sum(one["kind"] == "Job" for one in change)))

    open_ = {one["queues"][0].partition("-")[0] for one in plan["may_differ"]}
    differing = {
        draw.tag: (planned[draw.tag], real[draw.tag]) for draw in draws if planned[draw.tag] != real[draw.tag]
    }
    preempting = {one["namespace"] for one in plan["evicted"] if one["for"] and real[one["namespace"]][0]}
    print(f"Preemption in {len(preempting)}; Kueue may choose in {sorted(open_)}; differing: {differing}")
    assert differing.keys() <= open_
    assert len(preempting) >= len(draws) / 3
    assert len(open_) <= len(draws) / 3
