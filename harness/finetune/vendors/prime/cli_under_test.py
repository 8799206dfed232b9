"""Runs the CLI under test: in a scratch home, with a made-up key, and able to reach only the recorder."""

import json
import os
import shlex
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from harness.core import Failure, Inconclusive, attach, note
from harness.core.target.finetune import Cli
from harness.core.target.policy import Deadline
from harness.core.waiting import Overdue, waiting_for
from harness.finetune.leaks import marker, scrubbed
from harness.finetune.programs import run_program
from harness.finetune.user_files.toml_file import TomlFile
from harness.finetune.vendors.prime.cli_outcome import CliOutcome
from harness.finetune.vendors.prime.config import HOSTED_ROUTE
from harness.finetune.vendors.prime.recipes import SAMPLES
from harness.finetune.vendors.prime.recording_proxy import ProxyAnswer, ProxyReply, RecordingProxy

_URL_VARIABLES = ("API_BASE_URL", "BASE_URL", "FRONTEND_URL", "INFERENCE_URL", "TRACES_URL")


class CliUnderTest:
    """The vendor's CLI. Its commands run in `folder` with a made-up key, and reach only the proxy `recorder`,
    which has the `run_id` and the `token` that a dispatch is given.
    """

    def __init__(self, cli: Cli, deadline: Deadline, folder: Path, recorder: RecordingProxy) -> None:
        self.folder, self.recorder = folder, recorder
        self.secrets = {"the per-run token": recorder.token, "the API key": marker()}
        self._cli, self._deadline = cli, deadline
        self._log: list[str] = []

    def env_file(self, name: str, *keys: str) -> dict[str, str]:
        """Writes an env file that gives each key a new made-up secret."""
        values = {key: marker() for key in keys}
        (self.folder / name).write_text("".join(f"{key}={value}\n" for key, value in values.items()))
        self.secrets |= {f"{key} of {name}": value for key, value in values.items()}
        return values

    def sample(self, file: str) -> dict[str, Any]:
        """The settings in one of the files that `dispatch` takes."""
        return TomlFile(SAMPLES / "cli" / file).data

    def dispatch(
        self,
        file: str,
        *,
        as_json: bool = False,
        typed: str | None = None,
        reply: ProxyReply | ProxyAnswer | None = None,
    ) -> CliOutcome:
        """Dispatch a file of `fixtures/finetune/cli`. With `typed` the question is not skipped, and that is
        all of its input. `reply` replaces the healthy answer to the create call.
        """
        shutil.copy(SAMPLES / "cli" / file, self.folder)
        arguments = [word.replace("{file}", file) for word in self._cli.dispatch]
        arguments += self._cli.no_question if typed is None else []
        arguments += self._cli.json_output if as_json else []
        return self.run(arguments, typed or "", {f"POST {HOSTED_ROUTE}": reply} if reply else {})

    def delete(self, hosted_reply: ProxyReply | None = None) -> CliOutcome:
        """Delete the run. `hosted_reply` replaces the healthy answer on the hosted route."""
        run_id = self.recorder.run_id
        arguments = [word.replace("{run_id}", run_id) for word in self._cli.delete]
        return self.run(
            arguments, "", {f"DELETE {HOSTED_ROUTE}/{run_id}": hosted_reply} if hosted_reply else {}
        )

    def run(
        self,
        arguments: Sequence[str],
        typed: str = "",
        replies: Mapping[str, ProxyReply | ProxyAnswer] | None = None,
    ) -> CliOutcome:
        """Run the CLI with these arguments and this input. `replies` replace healthy answers, by `METHOD
        /path`.
        """
        recorder = self.recorder
        recorder.requests, recorder.strays, recorder.answers = [], [], replies or {}
        command = shlex.join(arguments)
        note(command, "cli", "begin")
        with waiting_for("the CLI"):
            whole = [*self._cli.command, *arguments]
            code, stdout, stderr = run_program(
                whole, self.folder, self._environment(), self._deadline.seconds, typed
            )
        outcome = CliOutcome(command, code, stdout, stderr, list(recorder.requests), self.secrets)
        note(f"exit {code}", "cli", "end")
        self._keep(outcome, typed)
        if recorder.strays and code and not outcome.requests:
            raise Inconclusive(
                f"The CLI asked for {recorder.strays[0]}, not for the recording proxy. "
                'Set its base URL variable to "{url}" in finetune.cli.env.'
            )
        if code is None:
            raise Overdue(f"`{command}` to end", self._deadline, outcome.last_words)
        return outcome

    def _environment(self) -> dict[str, str]:
        url, key = self.recorder.url, self.secrets["the API key"]
        # As the proxy for every other host, the recorder refuses whatever is not meant for it.
        proxies = dict.fromkeys(("http_proxy", "https_proxy", "all_proxy"), url) | {"no_proxy": "127.0.0.1"}
        return {
            "PATH": os.environ.get("PATH", os.defpath),
            "HOME": str(self.folder),
            "TMPDIR": str(self.folder),
            "LANG": "C.UTF-8",
            "NO_COLOR": "1",
            "DO_NOT_TRACK": "1",
            "PRIME_API_KEY": key,
            "PRIME_DISABLE_VERSION_CHECK": "1",
            **{f"PRIME_{name}": url for name in _URL_VARIABLES},
            **proxies,
            **{name.upper(): value for name, value in proxies.items()},
            **{
                name: text.replace("{url}", url).replace("{key}", key) for name, text in self._cli.env.items()
            },
        }

    def _keep(self, outcome: CliOutcome, typed: str) -> None:
        lines = [f"$ {outcome.command}" + (f"  # input: {typed!r}" if typed else "")]
        lines += [f"> {call} {json.dumps(call.body, ensure_ascii=False)}" for call in outcome.requests]
        lines += [f"> refused: {host}" for host in self.recorder.strays]
        lines += [f"stdout:\n{outcome.stdout}", f"stderr:\n{outcome.stderr}", f"exit {outcome.code}\n\n"]
        self._log.append(scrubbed("\n".join(lines), self.secrets.values()))
        attach("cli.txt", "".join(self._log))


@contextmanager
def cli_under_test(cli: Cli, deadline: Deadline, within: Path | None = None) -> Iterator[CliUnderTest]:
    with (
        tempfile.TemporaryDirectory(prefix="mlconform-cli-", dir=within) as folder,
        closing(RecordingProxy()) as recorder,
    ):
        yield CliUnderTest(cli, deadline, Path(folder), recorder)


def version_of(cli: Cli, deadline: Deadline) -> str | None:
    """None for a CLI without `--version`. One that cannot even print its help is not fit to be judged."""
    with cli_under_test(cli, deadline) as program:
        try:
            if (outcome := program.run(["--version"])).code == 0:
                return outcome.stdout.strip().partition("\n")[0] or None
            program.run(["--help"]).expect_success()
        except Failure as broken:
            raise Inconclusive(f"The CLI does not start: {broken}") from None
    return None
