"""Which variants a target and an id choose, and what each then needs."""

import pickle

import pytest
import yaml

from harness.core import Need, UsageError
from harness.core.cases.catalog import case
from harness.core.cases.selection import Execution
from harness.core.target import load_target
from harness.core.verdicts import limits_on, without_result
from harness.drivers import executions_of
from harness.kube.preflight.permissions import role_for
from harness.lab.needs import components_for
from harness.plugin.chosen_target import ChosenTarget
from harness.plugin.mistakes import mistakes_in
from harness.plugin.request import Request, choose, variants_named_in
from harness.plugin.rerun import Rerun
from harness.report.model import Report
from harness.report.store import write_report


@pytest.fixture
def target_with(tmp_path):
    def load(kinds=None, **policy):
        cluster = {"context": "c"} | ({} if kinds is None else {"job_kinds": kinds})
        (tmp_path / "target.yaml").write_text(yaml.safe_dump({"cluster": cluster, **policy}))
        return ChosenTarget(load_target(tmp_path / "target.yaml"))

    return load


def cases_of(target, words):
    return choose(Request(words.split()), target)[0]


def ids_of(cases):
    return " ".join(execution.id for execution in executions_of(cases, {}))


@pytest.mark.parametrize(
    ("kinds", "words", "ids"),
    [
        (None, "C12", "C12"),
        (None, "c12[JobSet]", "C12[jobset]"),
        (None, "C12[job] C12 C12[trainjob] C8", "C8 C12 C12[job]"),
        (None, "C5-C9[job]", "C6[job] C8[job] C9[job]"),
        (["job"], "C12 C16", "C12[job] C16"),
        ("JobSet", "C12", "C12[jobset]"),
        (["job"], "C12[trainjob]", "C12"),
        (["jobset", "trainjob", "jobset"], "C12 C12[job]", "C12 C12[jobset] C12[job]"),
    ],
)
def test_the_ids_that_run(target_with, kinds, words, ids):
    assert ids_of(cases_of(target_with(kinds), words)) == ids


def test_a_target_that_lists_no_kind_has_no_variant(target_with):
    assert "[" not in ids_of(choose(Request(), target_with())[0])


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("C12[jobsets]", r"'jobsets' is not a job kind. Did you mean jobset\?"),
        ("C7[job]", "C7 does not run once for each kind"),
        ("C12[]", "is not a case"),
        ("C12[job", "is not a case"),
    ],
)
def test_a_wrong_id_is_explained(target_with, word, message):
    with pytest.raises(UsageError, match=message):
        cases_of(target_with(), word)


@pytest.mark.parametrize(
    ("kinds", "message"),
    [(["job", "jobsets"], r"job_kinds\[1\].*Did you mean jobset"), ([], "job_kinds"), ([7], "job_kinds")],
)
def test_a_wrong_list_is_explained(target_with, kinds, message):
    with pytest.raises(UsageError, match=rf"target.yaml:\d+: cluster.{message}"):
        target_with(kinds)


def test_a_family_must_exist():
    with pytest.raises(UsageError, match="for_each_kind must be job or serving"):
        case("X1", title="t", for_each_kind="jobs")


def test_needs_rights_and_the_labs_components_follow_from_the_kind(target_with):
    train_job, job, jobset = cases_of(target_with(), "C12 C12[job] C12[jobset]")
    assert {*train_job.needs} - {*job.needs} == {Need.TRAINER}
    assert {*jobset.needs} - {*job.needs} == {Need.JOBSET}
    assert "trainjobs" in role_for([train_job], None)
    assert "trainjobs" not in role_for([job, jobset], None)
    assert "jobsets" not in role_for([job], None)
    assert "trainer" not in components_for([job])
    assert "trainer" in components_for([jobset])


def test_only_the_cases_about_trainer_need_it_on_a_cluster_of_jobs(target_with):
    cases = cases_of(target_with(["job"]), "C1-C28 C67")
    assert [spec.id for spec in cases if Need.TRAINER in spec.needs] == ["C21", "C67"]


@pytest.mark.parametrize(
    ("kinds", "word", "told"),
    [
        (None, "C12", ("C12", "C12", "trainjob", "job")),
        (None, "C12[job]", ("C12[job]", "C12", "job", "job")),
        (["jobset", "job"], "C16", ("C16", "C16", "jobset", None)),
        (None, "C7", ("C7", "C7", None, None)),
        (None, "C11", ("C11", "C11", "job", None)),
        (["trainjob"], "C11", ("C11", "C11", "trainjob", "job")),
    ],
)
def test_a_result_says_its_scenario_and_kind(target_with, kinds, word, told):
    executions = executions_of(cases_of(target_with(kinds), word), {})
    (execution,) = pickle.loads(pickle.dumps(executions))  # as a worker gets it
    result = without_result(execution, "")
    assert (result.id, result.scenario, result.kind, result.for_each_kind) == told


def test_a_profile_takes_the_listed_kinds_and_may_name_one(target_with):
    own = {"gate": {"required": ["C8", "C12[trainjob]"], "optional": ["C12[jobset]"]}}
    cases, (profile,) = choose(Request(profiles=["gate"]), target_with(["job"], profiles=own))
    assert ids_of(cases) == "C8[job] C12 C12[jobset]"
    assert profile.required == ["C8", "C12[trainjob]"]
    assert profile.optional == ["C12[jobset]"]


def test_a_limit_on_the_default_kind_reaches_no_other(target_with):
    limits = {"C12": {"time_to_resume": {"max": 9}}, "C12[trainjob]": {"time_to_resume": {"max": 1}}}
    target = target_with(limits=limits).target
    assert limits_on(target, "C12", "trainjob")["time_to_resume"].max == 1
    assert limits_on(target, "C12[job]", "job")["time_to_resume"].max == 9


def test_a_waiver_may_name_any_kind_that_exists(target_with):
    waivers = [
        {"case": f"C12[{kind}]", "step": "The preemptor runs", "reason": "r"} for kind in ("job", "jbo")
    ]
    chosen = target_with(waivers=waivers)
    (mistake,) = mistakes_in(chosen.target, chosen.catalog, executions_of(cases_of(chosen, "C12"), {}))
    assert "waivers[1].case: 'jbo' is not a job kind" in mistake.text
    assert mistake.certain


@pytest.mark.parametrize(
    ("kinds", "words", "profiles", "again"),
    [
        (["trainjob", "job"], "", [], "C8 C12[jobset]"),
        (["job"], "", [], "C8 C12[jobset]"),
        (["job"], "C12", [], "C12[jobset]"),
        (["trainjob", "job"], "", ["smoke"], "C2 C2[job] C7 C8 C8[job] C12[jobset]"),
    ],
)
def test_failed_in_runs_the_variants_that_did_not_pass(target_with, tmp_path, kinds, words, profiles, again):
    target = target_with(kinds)
    earlier = executions_of(cases_of(target, "C8[trainjob] C12[trainjob] C12[job] C12[jobset]"), {})
    results = [without_result(execution, "") for execution in earlier]
    for result in results[1:3]:
        result.verdict = "pass"
    report = Report(harness_version="1", run_id="r", started=0, target={"name": "t"}, cases=results)
    write_report(Report.model_validate(report.model_dump(warnings=False)), tmp_path)
    rerun = Rerun(tmp_path, target.target, whole=bool(profiles))
    request = Request(words.split(), profiles, variants=rerun.variants)
    cases = rerun.narrowed(choose(request, target, None if profiles else rerun.case_ids)[0])
    wanted, gone = rerun.executions([Execution(spec, spec.variant) for spec in cases])
    assert " ".join(execution.id for execution in wanted) == again
    assert gone == []


@pytest.mark.parametrize(
    ("keyword", "ids"), [("C12[jobset]", "C12[jobset]"), ("c12[job] or C9", "C9 C12[job]"), ("C12", "C12")]
)
def test_pytests_k_names_a_variant(keyword, ids):
    request = Request(keyword=keyword, variants=variants_named_in([keyword]))
    assert ids_of(choose(request, ChosenTarget(None))[0]) == ids


def test_a_node_id_names_a_variant_and_a_negation_does_not():
    assert variants_named_in(["test_it[C12-jobset-r2]", "not C8[job]", "C8-C13"]) == ["C12[jobset]"]
