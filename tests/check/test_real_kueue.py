"""`check` on a private control plane, and the rules against the real Kueue."""

import json
import random
from contextlib import closing

import pytest

from harness.core.timeline import Timeline
from harness.kube.api.client import KubeClient
from harness.kube.case.observer import Observer
from harness.lab import Lab
from harness.queues.check.judgement import by_the_rules
from harness.queues.check.private_plane import stage_on
from harness.queues.check.user_objects import UserObjects
from harness.queues.findings import Level
from harness.queues.reading.from_files import read_setup
from tests.check.setups import (
    BROKEN,
    GPU,
    KUEUE,
    SOUND,
    broken,
    configuration,
    deployment,
    flavor,
    groups,
    job,
    kube_object,
    local,
    queue,
    sound,
    written,
)


def checked(mlconform, tmp_path, objects):
    # Any use of a kubeconfig would fail on this one.
    (tmp_path / "kubeconfig").write_text("{")
    ran = mlconform(
        "check", "--json", written(tmp_path, objects), env={"KUBECONFIG": str(tmp_path / "kubeconfig")}
    )
    assert ran.code in (0, 1), ran.output
    return json.loads(ran.stdout)


def test_a_finding_has_the_words_of_the_kueue_that_judged(mlconform, tmp_path):
    objects = broken("shares of a card")
    objects[-1]["waitForPodsReady"]["blockAdmission"] = True
    result = checked(mlconform, tmp_path, objects)
    failures = [one for one in result["findings"] if one["level"] == "failure"]
    assert result["kueue"].startswith("0.")
    assert [(one["field"].rpartition(".")[2], one["observed"]) for one in failures] == [
        ("borrowingLimit", True)
    ] * 2
    assert "maximum capacity" in failures[0]["kueue"]
    inference, training = result["queues"]
    assert [(row["guaranteed"], row["observed"]) for row in inference["quota"]] == [
        (amount, ["guaranteed", "borrows"]) for amount in ("100", "24000")
    ]
    assert [row["borrows"] for row in training["quota"]] == ["25", "3000"]


@pytest.mark.full
@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_setup_fails(mlconform, tmp_path, name):
    _, title, field = BROKEN[name]
    failures = [
        one for one in checked(mlconform, tmp_path, broken(name))["findings"] if one["level"] == "failure"
    ]
    assert any(one["object"] == title and one["field"].endswith(field) for one in failures), failures


@pytest.mark.full
@pytest.mark.parametrize("name", SOUND)
def test_a_sound_setup_passes_with_the_shares_that_the_rules_work_out(mlconform, static, tmp_path, name):
    def figures(result):
        return [(row["guaranteed"], row["borrows"]) for one in result["queues"] for row in one["quota"]]

    result = checked(mlconform, tmp_path, SOUND[name]())
    assert [one for one in result["findings"] if one["level"] != "not_checked"] == []
    assert figures(result) == figures(static(tmp_path / "setup.yaml"))
    assert all(len(row["observed"]) == 2 for one in result["queues"] for row in one["quota"])


@pytest.mark.full
def test_a_refusal_quotes_no_environment_and_no_argument(mlconform, tmp_path):
    setup = sound()
    reserved = [{"name": "PET_NNODES", "value": "planted-in-env"}]
    setup["runtime"]["spec"]["mlPolicy"]["torch"] = {}
    setup["job"]["spec"]["trainer"] = {"env": reserved, "args": ["--key=planted-in-args"]}
    result = checked(mlconform, tmp_path, setup.values())
    assert "PET_NNODES" in json.dumps(result)
    assert "planted" not in json.dumps(result)


@pytest.mark.full
def test_a_cohort_of_v1alpha1_keeps_its_parent(mlconform, tmp_path):
    old = "kueue.x-k8s.io/v1alpha1"
    objects = [
        flavor("gpu"),
        kube_object(old, "Cohort", "top", spec={"resourceGroups": groups({"gpu": {GPU: 4}})}),
        kube_object(old, "Cohort", "left", spec={"parent": "top"}),
        queue("all", {"gpu": {GPU: 0}}, "left"),
        local("all"),
        job("a", "all", {GPU: 4}),
    ]
    assert checked(mlconform, tmp_path, objects)["exit_code"] == 0


def drawn(draw, tag):
    """A small setup whose names all start with `tag`."""

    def sometimes(chance, **fields):
        return fields if draw.random() < chance else {}

    def quota(names, has_parent, is_queue=True):
        def row():
            nominal = draw.choice([0, 2, 4, 8, 8])
            limits = sometimes(0.3, borrowingLimit=draw.randint(0, 4)) | sometimes(
                0.3, lendingLimit=draw.randint(0, nominal)
            )
            return nominal, limits if has_parent else {}

        covered = [GPU, *["cpu"] * (draw.random() < 0.9), *["pods"] * (is_queue and draw.random() < 0.1)]
        return {
            name: {resource: row() for resource in covered} for name in draw.sample(names, draw.randint(1, 2))
        }

    flavors, cohorts = [f"{tag}-a", f"{tag}-b"], [f"{tag}-left", f"{tag}-left", f"{tag}-right", None]
    taint = [{"key": "dear", "effect": "NoSchedule"}]
    made = [
        flavor(name, nodeLabels={"pool": name[-1]}, **sometimes(0.15, nodeTaints=taint))
        for name in flavors
        if draw.random() < 0.97
    ]
    made.append(kube_object("v1", "Namespace", tag, labels={"team": "ours"}))
    if draw.random() < 0.4:
        for name in cohorts[1:3]:
            made.append(
                kube_object(
                    KUEUE,
                    "Cohort",
                    name,
                    spec={"parentName": f"{tag}-top"}
                    | sometimes(0.5, resourceGroups=groups(quota(flavors, True, False))),
                )
            )
    if draw.random() < 0.1:
        made.append(
            kube_object(
                "v1", "LimitRange", "range", tag, spec={"limits": [{"type": "Container", "max": {"cpu": 2}}]}
            )
        )
    for name in (f"{tag}-q{index}" for index in range(draw.randint(1, 3))):
        cohort = draw.choice(cohorts)
        odd = sometimes(0.04, stopPolicy="Hold") | sometimes(0.2, queueingStrategy="StrictFIFO")
        odd |= sometimes(
            0.15,
            namespaceSelector=draw.choice(
                [None, *({"matchLabels": {"team": team}} for team in ("ours", "ours", "theirs"))]
            ),
        )
        made += [queue(name, quota(flavors, bool(cohort)), cohort, **odd), local(name, tag)]
        limits = {GPU: draw.randint(1, 4)} | sometimes(0.6, cpu=draw.choice(["500m", 1, 3]))
        spec = sometimes(0.25, nodeSelector={"pool": draw.choice("ab")}) | sometimes(
            0.5, tolerations=[{"key": "dear", "operator": "Exists"}]
        )
        named = name if draw.random() < 0.97 else "mistyped"
        work = (
            job(name, named, limits, draw.randint(1, 3), **spec)
            if draw.random() < 0.8
            else deployment(name, named, limits, **spec)
        )
        work["metadata"]["namespace"] = tag
        made.append(work)
    return made


@pytest.mark.parametrize(("seed", "draws"), [(15, 16), pytest.param(16, 150, marks=pytest.mark.full)])
def test_the_rules_and_kueue_agree_on_what_can_ever_be_admitted(tmp_path_factory, tmp_path, seed, draws):
    draw = random.Random(seed)
    objects = [one for number in range(draws) for one in drawn(draw, f"d{number}")]
    setup, assumed = read_setup([str(written(tmp_path, [*objects, configuration()]))])
    failures = [one for one in by_the_rules(setup, assumed).found if one.level == Level.FAILURE]
    stopped = {key for one in failures for key in one.stops}
    by_rules = {one.title: not stopped.isdisjoint({one, ("invalid", one)}) for one in setup.workloads}

    lab = Lab(tmp_path_factory.mktemp("plane"))
    with lab.use(["kueue"], nodes=0, residents=False):
        client = KubeClient(lab.kubeconfig, lab.started("cluster").target["cluster"]["context"], 60, 30)
        with closing(Observer(client, Timeline())) as observer:
            user_objects = UserObjects(setup, stage_on(client, observer), failures)
            assert user_objects.apply(), user_objects.findings
            user_objects.submit_work()
    by_kueue = {
        one.title: user_objects.answers.get(one, user_objects.answers.get(("invalid", one)))
        for one in setup.workloads
    }

    assert None not in by_kueue.values(), user_objects.findings
    assert {title: words for title, words in by_kueue.items() if bool(words) != by_rules[title]} == {}
    broken_draws = {one.namespace for one in setup.workloads if by_rules[one.title]}
    assert len(broken_draws) >= draws / 4
    assert sum(not doomed for doomed in by_rules.values()) >= len(by_rules) / 4
