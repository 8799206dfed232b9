"""A year of nightly runs on a fleet, for `compare` to read."""

import json
import random
from datetime import UTC, datetime, timedelta
from pathlib import Path

from harness.core import paths
from harness.core.cases.catalog import CaseSpec, load_catalog
from harness.core.cases.declarations import label_of
from harness.core.cases.outline import metrics_of, steps_of
from harness.core.results import CaseResult, Event, Step, Verdict
from harness.report.model import Report, TargetInfo
from harness.report.outcome import conclude

EVENTS_A_CASE = 10


def _result(spec: CaseSpec, dice: random.Random) -> CaseResult:
    labels = {metric.text: label_of(spec, metric.text) for metric in metrics_of(spec)}
    return CaseResult(
        id=spec.id,
        title=spec.title,
        area=spec.area,
        summary=spec.summary,
        verdict=Verdict.PASS,
        seconds=spec.seconds,
        steps=[Step(name=step.text, at=number, seconds=1) for number, step in enumerate(steps_of(spec))],
        events=[
            Event(at=number, lane="training", text="pod mlc-abcdefghi-00000000-node-0 runs on node-1")
            for number in range(EVENTS_A_CASE)
        ],
        metrics={
            name: "text" if each.unit == "text" else dice.uniform(1, 9) for name, each in labels.items()
        },
        labels=labels,
    )


def write_nights(folder: Path, targets: int, nights: int) -> None:
    """Each run holds the cases of the `cluster` profile."""
    dice = random.Random(1)
    specs = [spec for spec in load_catalog([paths.CASES]) if "cluster" in spec.required_in + spec.optional_in]
    first = datetime.now(UTC) - timedelta(days=nights)
    report = Report(
        harness_version="0",
        run_id="RUN_ID",
        started=first,
        finished=True,
        target=TargetInfo(name="TARGET_NAME", versions={"kueue": "KUEUE_VERSION"}),
        cases=[_result(spec, dice) for spec in specs],
    )
    conclude(report)
    text = json.dumps(report.model_dump(mode="json") | {"started": "START_TIME"}, indent=1)
    for night in range(nights):
        started = first + timedelta(days=night)
        of_night = text.replace("START_TIME", started.isoformat()).replace(
            "KUEUE_VERSION", f"0.{night // 20}"
        )
        for target in range(targets):
            run = folder / f"{started:%Y-%m-%d}" / f"cluster-{target}"
            run.mkdir(parents=True)
            own = of_night.replace("RUN_ID", f"{night}-{target}").replace("TARGET_NAME", run.name)
            (run / "report.json").write_text(own)
