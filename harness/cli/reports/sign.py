"""`mlconform sign`: vouch for every file in a run's folder."""

from pathlib import Path
from typing import Annotated

import typer

from harness.core.errors import UsageError


def sign(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run's folder.")],
    key: Annotated[Path, typer.Option(metavar="FILE", help="Your private key, in PEM.")],
) -> None:
    """Sign a run's folder with your own key, offline."""
    from harness.report.folder import OutputFolder
    from harness.report.outcome import headline
    from harness.report.store import load_report, report_file
    from harness.signing.envelope import ENVELOPE_FILE, sign_folder

    report, folder = load_report(run), report_file(run).parent
    if not (report.finished or report.merged_from):
        raise UsageError(f"{run}: the run is still going, or was killed. Sign one that has finished.")
    OutputFolder(folder).require_idle()
    predicate = {
        "run_id": report.run_id,
        "target": report.target.name,
        "started": report.started.isoformat(),
        "harness_version": report.harness_version,
        "outcome": headline(report),
        "exit_code": report.exit_code,
        "profiles": {profile.name: profile.verdict for profile in report.profiles},
    }
    count = sign_folder(folder, key, predicate)
    typer.echo(f"Signed {count} files of run {report.run_id}: {folder / ENVELOPE_FILE}")
