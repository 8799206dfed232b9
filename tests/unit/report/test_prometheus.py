"""What metrics.prom holds."""

from prometheus_client.parser import text_string_to_metric_families

from harness.report.views.prometheus import render_prometheus


def samples(text):
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def test_it_holds_the_worst_repeat_with_its_figures_and_limits(make_report):
    figures = {"metrics": {"time_to_resume": 2.5, "node": "a"}, "limits": {"time_to_resume": {"max": 1}}}
    report = make_report("C1 pass", {"verdict": "fail", "repeat": 2} | figures, target={"name": 'a "b"\\'})
    found = [each for each in samples(render_prometheus(report)) if each.value]
    assert {each.labels["target"] for each in found} == {'a "b"\\'}
    assert [each.labels["verdict"] for each in found if each.name == "mlconform_case_verdict"] == ["fail"]
    assert [(each.labels["unit"], each.value) for each in found if "metric" in each.labels] == [
        ("s", 2.5),
        ("s", 1),
    ]
