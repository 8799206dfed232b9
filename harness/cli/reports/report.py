"""`mlconform report`: draw a run's views again, or merge its shards."""

from pathlib import Path
from typing import Annotated

import typer

from harness.cli.options import writing
from harness.core.errors import UsageError


def report(
    runs: Annotated[
        list[Path],
        typer.Argument(metavar="RUN...", help="A run's folder or report.json; several to merge them."),
    ],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write here, with the evidence. A merge needs it.")
    ] = None,
) -> None:
    """Rebuild a run's views from its report.json, or merge shards and exit as the whole run would."""
    from harness.report import github
    from harness.report.folder import SIGNATURE, require_no_run
    from harness.report.merge import load_source, merge_reports, write_merged
    from harness.report.outcome import headline
    from harness.report.store import REPORT_FILE
    from harness.report.text import one_line
    from harness.report.views import are_current, write_views
    from harness.report.views.terminal import left_out_lines
    from harness.report.wording import notices

    if len(runs) > 1 and out is None:
        raise UsageError("A merge needs a folder of its own. Add --out DIR.")
    sources = [load_source(run) for run in runs]
    first = sources[0]
    folder = out or first.file.parent
    in_place = len(sources) == 1 and folder.resolve() == first.file.parent.resolve()
    if in_place and first.file.name != REPORT_FILE:  # it may lie in another run's folder
        require_no_run(folder, lambda own: own.run_id == first.report.run_id)
    if in_place and (folder / SIGNATURE).exists() and not are_current(first.report, folder):
        raise UsageError(f"{folder}: is signed, and new views would break its signature. Add --out DIR.")
    result = first.report if in_place else merge_reports(sources)
    with writing(folder, "Give --out another folder."):
        if in_place:
            write_views(result, folder)
        else:
            write_merged(result, sources, folder)
    profiles = [f"Profile {profile.name}: {profile.verdict}" for profile in result.profiles]
    for line in left_out_lines(result, with_checks=False):
        typer.echo(line)
    for line in (headline(result), *profiles, *notices(result)):
        typer.echo(one_line(line))
    typer.echo(f"Report: {folder / 'report.html'}")
    # One shard with --out is a merge that lacks the others, as when a glob matched only one.
    if not in_place and (len(sources) > 1 or result.missing_shards or first.report.shard):
        github.annotate(github.of_left_out(result))
        raise typer.Exit(result.exit_code)
