"""`mlconform judge`: the cases' verdicts on what the device payloads said on some machine."""

from pathlib import Path
from typing import Annotated

import typer


def judge(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="What `python -m fixtures.on_device` saved.")],
) -> None:
    """Judge the output of `python -m fixtures.on_device`. It needs no device, no cluster and no target."""
    from harness.core.results import Verdict
    from harness.nodes.on_device.recording import read_recording
    from harness.nodes.on_device.verdicts import verdicts_on
    from harness.report.views.terminal import case_lines

    recording = read_recording(file)
    results = list(verdicts_on(recording))
    for result in results:
        typer.echo("\n".join(case_lines(result, file.parent, brief=False)))
    verdicts = [result.verdict for result in results]
    counts = ", ".join(f"{verdicts.count(one)} {one}" for one in Verdict if one in verdicts)
    typer.echo(f"\n{counts}. No {recording.paths_not_tried} path was tried.")
    if Verdict.FAIL in verdicts:
        raise typer.Exit(1)
    if Verdict.ERROR in verdicts or Verdict.PASS not in verdicts:
        raise typer.Exit(3)
