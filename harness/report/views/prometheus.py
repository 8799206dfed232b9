"""`metrics.prom`: a run in Prometheus's text format, for a textfile collector or a Pushgateway."""

from collections.abc import Iterable
from datetime import UTC, datetime, time, timedelta

from prometheus_client import generate_latest
from prometheus_client.core import Metric

from harness.core.results import Verdict
from harness.core.support.units import guessed_label
from harness.report.model import Report
from harness.report.outcome import by_id, worst
from harness.report.text import printable

_GAUGES = {
    "run_exit_code": "The run's exit code: 0 nothing failed, 1 something failed, 3 could not judge.",
    "run_start_timestamp_seconds": "When the run started.",
    "run_duration_seconds": "How long the run took.",
    "run_leftovers": "How many things the run could not remove.",
    "version_info": "The version of each part of the platform.",
    "stand_in_info": "Each part that was not the real thing.",
    "profile_verdict": "1 for the profile's verdict, and 0 for the others.",
    "case_verdict": "1 for the case's verdict, and 0 for the others. Of repeats, the worst counts.",
    "case_flaky": "1 if the case passed only on a retry.",
    "case_checks_left_out": "How many checks the case left out.",
    "case_duration_seconds": "How long the case took.",
    "case_metric": "A figure that the case recorded, in the unit of its label.",
    "case_metric_limit": "The target's limit on that figure.",
    "waiver_expiry_timestamp_seconds": "When the waiver stops applying.",
}


class _Samples:
    """A collector of plain samples: a live Gauge for each would take seconds on a thousand nodes."""

    def __init__(self, report: Report) -> None:
        self._common = {"target": report.target.name} | ({"shard": report.shard} if report.shard else {})
        self._gauges: dict[str, dict[tuple[tuple[str, str], ...], float]] = {}

    def add(self, name: str, value: float, /, **labels: str) -> None:
        pairs = tuple((key, printable(text)) for key, text in (self._common | labels).items())
        self._gauges.setdefault(name, {})[pairs] = float(value)

    def collect(self) -> Iterable[Metric]:
        for name, samples in self._gauges.items():
            gauge = Metric(f"mlconform_{name}", _GAUGES[name], "gauge")
            for pairs, value in samples.items():
                gauge.add_sample(gauge.name, dict(pairs), value)
            yield gauge


def _add_cases(samples: _Samples, report: Report) -> None:
    for case_id, repeats in by_id(report).items():
        case = worst(repeats)
        for each in Verdict:
            samples.add("case_verdict", each is case.verdict, case=case_id, title=case.title, verdict=each)
        samples.add("case_flaky", any(each.flaky for each in repeats), case=case_id)
        samples.add("case_checks_left_out", len(case.not_checked), case=case_id)
        samples.add("case_duration_seconds", case.seconds, case=case_id)
        for name, value in case.metrics.items():
            if not isinstance(value, str) and abs(value) < 1e300:
                unit = (case.labels.get(name) or guessed_label(name)).unit
                labels = {"case": case_id, "metric": name, "unit": unit}
                samples.add("case_metric", value, **labels)
                for side, bound in case.limits.get(name, ()):
                    if bound is not None:
                        samples.add("case_metric_limit", bound, **labels, bound=side)


def render_prometheus(report: Report) -> str:
    samples = _Samples(report)
    samples.add("run_exit_code", report.exit_code)
    samples.add("run_start_timestamp_seconds", report.started.timestamp())
    samples.add("run_duration_seconds", report.seconds)
    samples.add("run_leftovers", len(report.leftovers))
    for part, version in report.target.versions.items():
        samples.add("version_info", 1, part=part, version=version)
    for part in report.target.stand_ins:
        samples.add("stand_in_info", 1, part=part)
    for profile in report.profiles:
        for verdict in ("success", "partial", "failure"):
            samples.add("profile_verdict", verdict == profile.verdict, profile=profile.name, verdict=verdict)
    _add_cases(samples, report)
    for terms in [waiver.terms for waiver in report.contract.waivers] if report.contract else ():
        if terms.expiry:
            ends = datetime.combine(terms.expiry, time(), UTC).timestamp() + timedelta(days=1).total_seconds()
            samples.add("waiver_expiry_timestamp_seconds", ends, case=terms.case, step=terms.step)
    return generate_latest(samples).decode()
