"""`mlconform compare`: what changed between two runs, or over a folder of them."""

import json
from pathlib import Path
from typing import Annotated

import typer


def compare(
    old: Annotated[Path, typer.Argument(help="The earlier run, or alone a folder of runs.")],
    new: Annotated[Path | None, typer.Argument(help="The later run.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Say what changed between two runs. Exits 1 on a regression or a new skip."""
    from harness.report.history import changes
    from harness.report.history.compare import compare_reports
    from harness.report.history.trend import History, load_history, trend_of
    from harness.report.store import load_report

    history = History([load_report(old), load_report(new)], []) if new else load_history(old)
    found = compare_reports(*history.runs[-2:])
    found.warnings += history.warnings
    trend = trend_of(history.runs)
    if as_json:
        typer.echo(json.dumps(changes.as_json(history.runs, found, trend), indent=1))
    else:
        typer.echo(changes.as_text(history.runs, found, trend, draw_trend=new is None))
    raise typer.Exit(found.exit_code)
