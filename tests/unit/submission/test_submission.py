"""`mlconform submission`, on made-up reports and a made-up checklist in the programme's format."""

import json
from xml.etree import ElementTree

import pytest
import yaml
from markdown_it import MarkdownIt
from typer.testing import CliRunner

from harness.cli import build_app
from harness.core.errors import UsageError
from harness.report.requirements import REQUIREMENTS
from tests.unit.submission.validator import rejections

CURRENT = [each for each in REQUIREMENTS if each.version == "v1.37"]
EVERY_CASE = [case for each in CURRENT for case in each.cases]
DETAILS = {
    "platformName": "Acme AI",
    "platform_version": "1e3",
    "vendorName": "Acme",
    "websiteUrl": "https://acme.invalid",
    "documentationUrl": "https://acme.invalid/docs",
    "productLogoUrl": "https://acme.invalid/logo.svg",
    "description": "Kubernetes: with #GPUs\nand more",
    "contactEmailAddress": "ai@acme.invalid",
    "k8s_conformance_url": "https://github.com/cncf/k8s-conformance/tree/master/v1.37/acme",
}
UPSTREAM_JUNIT = (
    '<testsuite><testcase name="TestGangScheduling/small"/><testcase name="Other">{}</testcase></testsuite>'
)


class Desk:
    """A folder with the three inputs."""

    def __init__(self, folder):
        self.folder, self.out, self.checklist = folder, folder / "v1.37" / "acme", folder / "blank.yaml"

    def __call__(self, cases=(), *, entries=(), details=DETAILS, more=(), **report):
        demands = [{"id": each.id, "level": each.level} for each in CURRENT] + list(more)
        blank = [
            {"description": f"Do {d['id']}.", "status": "", "evidence": [], "notes": ""} | d for d in demands
        ]
        metadata = {"kubernetesVersion": "v1.37", "platformName": "[Platform Name]"}
        self.checklist.write_text(
            yaml.safe_dump({"metadata": metadata, "spec": {"a": blank[:4], "b": blank[4:]}})
        )
        results = {name: {"id": name, "title": "A title", "verdict": "pass"} for name in EVERY_CASE}
        results |= {name: change and results[name] | change for name, change in dict(cases).items()}
        run = {
            "format_version": 1,
            "harness_version": "1",
            "run_id": "r1",
            "started": "2030-01-01T00:00:00Z",
            "finished": True,
            "target": {"name": "acme", "versions": {"kubernetes": "1.37.2-gke.1"}} | report.pop("target", {}),
            "cases": [result for result in results.values() if result],
        }
        (self.folder / "report.json").write_text(json.dumps(run | report))
        (self.folder / "own.yaml").write_text(
            yaml.safe_dump({"metadata": details, "spec": {"a": list(entries)}})
        )
        words = [
            self.folder,
            "--checklist",
            self.checklist,
            "--out",
            self.out,
            "--product",
            self.folder / "own.yaml",
        ]
        return CliRunner().invoke(
            build_app("submission"), ["submission", *map(str, words)], catch_exceptions=False
        )

    @property
    def product(self):
        return yaml.safe_load((self.out / "PRODUCT.yaml").read_text())

    def entry(self, name):
        return next(
            entry for entries in self.product["spec"].values() for entry in entries if entry["id"] == name
        )

    @property
    def rejections(self):
        return rejections(self.out, self.checklist)


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


def test_a_complete_submission_keeps_every_rule_and_exits_0(desk):
    ran = desk()
    assert ran.exit_code == 0, ran.output
    assert desk.rejections == []
    assert "only the CNCF's programme certifies" in ran.output
    assert desk.entry("robust_controller")["evidence"] == [
        "junit.xml#robust_controller",
        "evidence/robust_controller.md",
    ]
    assert {each.id: desk.entry(each.id)["status"] for each in CURRENT} == {
        each.id: "Implemented" if each.cases else "" for each in CURRENT
    }
    assert desk.entry("gpu_sharing")["description"] == "Do gpu_sharing."
    assert desk.entry("gpu_sharing")["level"] == "SHOULD"
    assert desk.product["metadata"]["description"] == DETAILS["description"]
    text = (desk.out / "PRODUCT.yaml").read_text()
    assert 'platformVersion: "1e3"' in text
    assert "DRAFT" not in text
    assert {page.stem for page in (desk.out / "evidence").iterdir()} == {each.id for each in CURRENT}


@pytest.mark.parametrize(
    ("change", "status", "why"),
    [
        ({"verdict": "fail"}, "Not Implemented", "C67 failed"),
        ({"verdict": "known"}, "Not Implemented", "C67 failed under a waiver"),
        ({"verdict": "skip"}, "", "C67 was skipped"),
        ({"verdict": "error"}, "", "C67 could not be judged"),
        ({"not_checked": [{"check": "The webhook", "reason": "403"}]}, "", "C67 did not check: The webhook"),
        (None, "", "C67 did not run"),
    ],
)
def test_an_open_must_makes_a_draft_that_breaks_no_other_rule(desk, change, status, why):
    ran = desk({"C67": change})
    assert ran.exit_code == 1, ran.output
    assert desk.entry("robust_controller")["status"] == status
    assert desk.rejections == [("must", "robust_controller")]
    for text in (ran.output, *((desk.out / name).read_text() for name in ("PRODUCT.yaml", "README.md"))):
        assert "DRAFT" in text
        assert why in text


@pytest.mark.parametrize(
    ("run", "why"),
    [
        ({"target": {"stand_ins": {"exporter": "A script"}}}, "stand-ins for: exporter"),
        ({"target": {"lab": True}}, "the local lab"),
        (
            {"capabilities": [{"name": "device", "state": "absent", "evidence": "Only counted"}]},
            "Only counted",
        ),
        ({"target": {"versions": {"kubernetes": "1.34.3"}}}, "the run tested v1.34"),
        ({"finished": False}, "did not finish"),
        ({"details": DETAILS | {"vendorName": "[Vendor Name]"}}, "lacks vendorName"),
    ],
)
def test_passing_cases_are_not_enough(desk, run, why):
    ran = desk(**run)
    assert ran.exit_code == 1
    assert why in ran.output
    assert desk.entry("gang_scheduling")["notes"].startswith("DRAFT")


def test_a_failed_should_is_told_and_stays_out_of_the_cited_junit(desk):
    ran = desk({"C66": {"verdict": "fail", "reason": "The kernel is the node's"}})
    assert ran.exit_code == 0, ran.output
    assert desk.rejections == []
    assert desk.entry("workload_sandboxing")["status"] == "Not Implemented"
    assert "The kernel is the node's" in (desk.out / "evidence" / "workload_sandboxing.md").read_text()
    names = [case.get("name") for case in ElementTree.parse(desk.out / "junit.xml").iter("testcase")]
    assert len(names) == len(EVERY_CASE) - 1


def test_an_unknown_id_is_left_open_and_named(desk):
    ran = desk(more=[{"id": "quantum_links", "level": "MUST"}, {"id": "warp", "level": "SHOULD"}])
    assert ran.exit_code == 1, ran.output
    assert desk.rejections == [("must", "quantum_links")]
    assert "warp is not known to this release of mlconform, and is left open" in ran.output


def test_the_vendor_adds_evidence_and_what_does_not_apply(desk):
    (desk.folder / "up").mkdir()
    (desk.folder / "up" / "junit.xml").write_text(UPSTREAM_JUNIT.format("<skipped/>"))
    entries = [
        {"id": "cluster_autoscaling", "status": "N/A", "notes": "The racks are fixed."},
        {"id": "gang_scheduling", "evidence": ["file://up/junit.xml", "https://acme.invalid/gangs"]},
        {"id": "gpu_sharing", "status": "Implemented", "evidence": "https://acme.invalid/mig"},
    ]
    ran = desk({"C62": {"verdict": "skip"}}, entries=entries)
    assert ran.exit_code == 0, ran.output
    assert desk.rejections == []
    assert desk.entry("cluster_autoscaling")["status"] == "N/A"
    assert desk.entry("gang_scheduling")["evidence"][2:] == [
        "vendor/up/junit.xml",
        "https://acme.invalid/gangs",
    ]
    assert desk.entry("gpu_sharing")["status"] == "Partially Implemented"
    assert "gpu_sharing is Partially Implemented, not Implemented" in ran.output


@pytest.mark.parametrize("status", ["Implemented", "N/A"])
def test_the_vendors_word_cannot_hide_a_failure(desk, status):
    ran = desk(
        {"C62": {"verdict": "fail"}}, entries=[{"id": "cluster_autoscaling", "status": status, "notes": "x"}]
    )
    assert ran.exit_code == 1, ran.output
    assert desk.entry("cluster_autoscaling")["status"] == "Not Implemented"


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"id": "ai_inference", "status": "N/A", "notes": "x"}, "allows N/A only"),
        ({"id": "gpu_sharing", "status": "N/A"}, "needs `notes`"),
        ({"id": "gpu_sharring"}, "Did you mean gpu_sharing"),
        ({"id": "gpu_sharing", "note": "x"}, "Did you mean notes"),
        ({"id": "gpu_sharing", "status": "Done"}, "'Implemented'"),
        ({"id": "gpu_sharing", "evidence": ["missing.md"]}, "neither a URL nor a file"),
        ({"id": "gpu_sharing", "evidence": [__file__]}, "neither a URL nor a file"),
        ({"id": "gpu_sharing", "evidence": ["bad/junit.xml#TestGangScheduling"]}, "Other failed"),
        ({"id": "gpu_sharing", "evidence": ["junit.xml#Other"]}, "Other was skipped"),
        (
            {"id": "cluster_autoscaling", "evidence": ["junit.xml"]},
            "TestAcceleratorClusterAutoscaling is not",
        ),
        ({"id": "gpu_sharing", "evidence": ["e2e.log"]}, "holds no test"),
        ({"id": "gpu_sharing", "evidence": ["results.json"]}, "TestB failed"),
    ],
)
def test_what_the_programme_would_reject_is_refused_before_anything_is_written(desk, entry, message):
    (desk.folder / "bad").mkdir()
    (desk.folder / "bad" / "junit.xml").write_text(UPSTREAM_JUNIT.format("<error/>"))
    (desk.folder / "junit.xml").write_text(UPSTREAM_JUNIT.format("<skipped/>"))
    (desk.folder / "e2e.log").write_text("ok\n")
    (desk.folder / "results.json").write_text(
        '{"Action":"pass","Test":"TestA"}\n{"Action":"fail","Test":"TestB"}\n'
    )
    with pytest.raises(UsageError, match=r"own\.yaml:\d+: spec") as refusal:
        desk(entries=[entry])
    assert message in str(refusal.value)
    assert not desk.out.exists()


@pytest.mark.parametrize(
    "detail",
    [
        {"k8s_conformance_url": "https://acme.invalid"},
        {"kubernetesVersion": "v1.36"},
        {"platform_version": 1.10},
    ],
)
def test_a_bad_detail_is_refused_by_name(desk, detail):
    with pytest.raises(UsageError, match=f"metadata.{next(iter(detail))}"):
        desk(details=DETAILS | detail)


def test_an_id_cannot_lead_out_of_the_folder(desk):
    with pytest.raises(UsageError, match=r"blank\.yaml"):
        desk(more=[{"id": "../../x", "level": "MUST"}])


def test_it_replaces_its_own_output_but_not_an_edited_one(desk):
    desk()
    assert desk(dict.fromkeys(EVERY_CASE)).exit_code == 1
    assert not (desk.out / "junit.xml").exists()
    file = desk.out / "PRODUCT.yaml"
    file.write_text(edited := file.read_text().replace("Acme AI", "Acme ML"))
    with pytest.raises(UsageError, match="has been edited"):
        desk()
    assert file.read_text() == edited


def test_it_does_not_replace_a_run_that_was_written_to_its_folder(desk):
    desk()
    (desk.out / "report.json").write_text((desk.folder / "report.json").read_text())
    with pytest.raises(UsageError, match="holds a run's report"):
        desk()


def test_the_platforms_words_stay_text_and_its_address_stays_out(desk):
    words = "<script>x</script> | [a](https://b.invalid)\x1b\n# c"
    target = {"name": words, "identity": {"cluster": "https://10.1.2.3"}, "lab": True}
    desk({"C9": {"title": words, "metrics": {"said": words}}}, target=target)
    html = MarkdownIt().enable("table").render((desk.out / "evidence" / "gang_scheduling.md").read_text())
    assert "<script>" not in html
    assert 'href="https://b.invalid"' not in html
    assert desk.rejections == []
    assert not any("10.1.2.3" in file.read_text() for file in desk.out.rglob("*.*"))
