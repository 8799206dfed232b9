"""The report of a large simulated delivery."""

import random
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from harness.core import paths
from harness.core.cases.catalog import load_catalog
from harness.core.cases.declarations import label_of
from harness.core.cases.outline import steps_of
from harness.core.hardware import DATA_KEY, NodeFigure, NodeFinding, OrderLine, PairFigure
from harness.core.results import CaseResult, Step, Verdict
from harness.nodes.judgement.outliers import Measurement, Yardstick, judge_nodes
from harness.nodes.judgement.search import PairSearch, PairTrial
from harness.report.model import ProfileResult, Report, TargetInfo
from harness.report.outcome import conclude


def _findings(nodes: list[str], slow: Sequence[str]) -> dict[str, dict[str, NodeFinding]]:
    chance = random.Random(0)

    def share(*some: str) -> float:
        return chance.gauss(1, 0.02) * (0.7 if set(some) & set(slow) else 1)

    def measure(some: list[str]) -> dict[str, Measurement]:
        usual = {"matmul_tflops": 750, "memory_gb_s": 2900}
        return {n: Measurement("H100", {name: [top * share(n)] for name, top in usual.items()}) for n in some}

    speeds = judge_nodes(measure(nodes), measure, Yardstick(0.1))
    search = PairSearch(nodes, 0.1)
    search.run(lambda pairs: {pair: PairTrial(380 * share(*pair)) for pair in pairs})
    found = {}
    for node in nodes:
        speeds[node]["matmul_tflops"].peak = 989
        pairs = [
            PairFigure(partner=p, value=search.best(node, p), ok=search.passed(node, p))
            for p in search.partners[node]
        ]
        best = NodeFigure(value=max(pair.value or 0 for pair in pairs), floor=search.floor)
        plain: dict[str, Any] = {
            "kind": "H100",
            "devices": [f"{chance.getrandbits(40):013}" for _ in range(8)],
        }
        found[node] = dict.fromkeys(("C72", "C73", "C74", "C76"), NodeFinding(**plain)) | {
            "C70": NodeFinding(
                **plain, order=[OrderLine(item="Accelerators a node", ordered="8", found="8", met=True)]
            ),
            "C71": NodeFinding(**plain, figures=speeds[node]),
            "C75": NodeFinding(**plain, figures={"busbw_gb_s": best}, pairs=pairs, rounds=search.rounds),
        }
    return found


def simulated_report(count: int, slow: Sequence[str]) -> Report:
    """Seven cases on each node, judged by the product's own rules."""
    findings = _findings([f"node-{number}" for number in range(1, count + 1)], slow)
    specs = [spec for spec in load_catalog([paths.CASES]) if spec.id in findings["node-1"]]
    results = []
    for spec in specs:
        steps = [Step(name=one.text, at=0) for one in steps_of(spec)]
        for node, by_case in findings.items():
            finding = by_case[spec.id]
            failed = any(figure.too_low for figure in finding.figures.values())
            result = CaseResult(
                id=f"{spec.id}[{node}]",
                title=spec.title,
                area=spec.area,
                summary=spec.summary,
                verdict=Verdict.FAIL if failed else Verdict.PASS,
                reason=f"{node} is slower than its peers" * failed,
                steps=steps,
                metrics={name: figure.value for name, figure in finding.figures.items()},
                labels={name: label_of(spec, name) for name in finding.figures},
                data={DATA_KEY: finding.model_dump(exclude_defaults=True)},
            )
            results.append(result)
    report = Report(
        harness_version="simulated",
        run_id="simulated",
        started=datetime.now(UTC),
        finished=True,
        target=TargetInfo(name="a simulated delivery"),
        profiles=[ProfileResult(name="hardware", required=[spec.id for spec in specs])],
        cases=results,
    )
    conclude(report)
    return report
