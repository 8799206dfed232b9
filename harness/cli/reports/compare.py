"""`mlconform compare`: what changed between two runs, or on each target in a folder of them."""

import json
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Annotated

import typer

from harness.cli.options import AsJson, say, writing
from harness.core.errors import UsageError
from harness.core.target.fields import parse_duration


def compare(
    old: Annotated[Path, typer.Argument(help="The earlier run, or alone a folder of runs.")],
    new: Annotated[Path | None, typer.Argument(help="The later run.")] = None,
    baseline: Annotated[
        Path | None, typer.Option(metavar="RUN", help="Compare with this run, or this fleet's runs.")
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Also fail on cases that still fail or are flaky.")
    ] = False,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the nightly page.")] = None,
    markdown: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a summary for a job or a chat; - prints it.")
    ] = None,
    last: Annotated[int, typer.Option(min=2, metavar="N", help="The runs of each target in a trend.")] = 30,
    max_age: Annotated[
        str | None,
        typer.Option(metavar="AGE", help="Of a folder's newest run, such as 36h or 7d. Default: 2d."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Say what changed on each target.

    Exits 1 on a regression, a new skip, a case that vanished or a new one that fails.
    Exits 3 if a target has no run tonight or an incomplete one, or if the newest run is too old.
    """
    from harness.report.folder import require_not_of_a_run
    from harness.report.history import changes
    from harness.report.history.page import render_history_page
    from harness.report.history.targets import judge_folder, judge_pair

    if new and baseline:
        raise UsageError("Two runs are compared with each other. Drop --baseline, or give one folder.")
    if new and max_age:
        raise UsageError("Two runs are compared whatever their age. Drop --max-age, or give one folder.")
    for file in filter(None, (html, markdown)):
        require_not_of_a_run(file)
    if as_json and str(markdown) == "-":
        raise UsageError("--json and --markdown - both print. Give --markdown a file.")
    history = (
        judge_pair(old, new, strict=strict)
        if new
        else judge_folder(old, baseline, strict=strict, window=last, max_age=_age(max_age or "2d"))
    )
    if len(history.targets) == 1 and not (history.targets[0].old or html or markdown):
        problem = "is one run" if old.is_file() or (old / "report.json").exists() else "has only one run"
        raise UsageError(" ".join([f"{old}: {problem}, and a comparison needs two runs.", *history.warnings]))
    if str(markdown) == "-":
        typer.echo(changes.as_markdown(history), nl=False)
    elif as_json:
        typer.echo(json.dumps(changes.as_json(history), indent=1))
    else:
        typer.echo(changes.as_text(history, draw_trend=new is None))
    if markdown and str(markdown) != "-":
        _write(markdown, changes.as_markdown(history))
    if html:
        _write(html, render_history_page(history, html))
        say(f"Page: {html}")
    raise typer.Exit(history.exit_code)


def _age(given: str) -> timedelta:
    with suppress(ValueError, OverflowError):
        # A bare number would be seconds, where days may be meant.
        if given[-1].isalpha() and (age := timedelta(seconds=parse_duration(given))):
            return age
    raise UsageError(f"--max-age {given}: give an age with its unit, such as 36h or 7d.")


def _write(file: Path, text: str) -> None:
    """In place, since a CI system's summary file may be a mount or a pipe."""
    with writing(file, "Give another file."):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8", errors="backslashreplace")
