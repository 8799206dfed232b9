"""The target's `finetune` section."""

import re
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, Field, ValidationInfo, model_validator

from harness.core import registry
from harness.core.support.documents import nearest
from harness.core.target.fields import ExistingPath, OneOrMany, Seconds, Section, Text, Url, VariableName


def _names_one_run(template: str) -> str:
    rest, fields = re.subn(r"\{(run_id|job_id|name)\}", "", template)
    if not fields or not re.fullmatch(r"[a-z0-9.-]*", rest):
        raise ValueError("must be a lower-case name that holds {run_id}, {job_id} or {name}")
    return template


def _program_beside_target(command: list[str], info: ValidationInfo) -> list[str]:
    if not command:
        return command
    program, *arguments = command
    if "/" in program:
        program = str((info.context or {}).get("folder", Path.cwd()) / Path(program).expanduser())
    return [program, *arguments]


def _holding(field: str) -> AfterValidator:
    def check(arguments: list[str]) -> list[str]:
        if not any(field in argument for argument in arguments):
            raise ValueError(f'must hold "{field}"')
        return arguments

    return AfterValidator(check)


def _installed_vendor(name: str) -> str:
    if name not in (installed := registry.names(registry.FINETUNE_VENDORS)):
        raise ValueError(f"is not an installed vendor. {nearest(name, installed)}")
    return name


def _names_a_checkpoint(command: list[str]) -> list[str]:
    if len(command) == 1 or (command and not re.search(r"\{(run_id|url)\}", " ".join(command))):
        raise ValueError('must be a list of the program and its arguments, which hold "{run_id}" or "{url}"')
    return command


NameTemplate = Annotated[str, AfterValidator(_names_one_run)]
Words = Annotated[list[Text], OneOrMany]


class FinetuneTimeouts(Section):
    dispatch: Seconds = Field(120, description="The service answers a dispatch, which it first validates")
    start: Seconds = Field(1800, description="A dispatched run is running")
    finish: Seconds = Field(1800, description="A short run ends, or a broken one crashes, once started")
    mirror: Seconds = Field(180, description="A run's status and logs catch up with its workload")
    checkpoint: Seconds = Field(900, description="A finished run's last checkpoint is listed as ready")
    download: Seconds = Field(1800, description="`finetune.download_command` ends")
    delete: Seconds = Field(300, description="A deleted run reads as gone, and so does its namespace")
    lookup: Seconds = Field(60, description="A run whose dispatch got no reply shows in the listing")
    cli: Seconds = Field(60, description="One command of the CLI under test")


class BackingCluster(Section):
    kubeconfig: ExistingPath | None = Field(None, description="Default: `KUBECONFIG`, else `~/.kube/config`")
    context: Text = Field(description="The context of the cluster that hosts the runs. It is only read")
    namespace: NameTemplate = Field(description="A run's namespace, from `{run_id}`, `{job_id}` or `{name}`")
    release: NameTemplate = Field(description="A run's Helm release, from the same fields")
    release_namespace: Text | None = Field(
        None, description="Where Helm keeps its records, if not in the run's namespace"
    )


class Cli(Section):
    command: Annotated[Words, Field(min_length=1), AfterValidator(_program_beside_target)] = Field(
        description="The program, or a list of the program and its first arguments"
    )
    dispatch: Annotated[Words, _holding("{file}")] = Field(
        ["train", "{file}"], description="The arguments that dispatch a TOML file"
    )
    delete: Annotated[Words, _holding("{run_id}")] = Field(
        ["train", "delete", "{run_id}", "--force"], description="Those that delete a run without asking"
    )
    no_question: Words = Field(["--yes"], description="Those that skip the question before a dispatch")
    json_output: Words = Field(["--output", "json"], description="Those that ask for JSON")
    env: dict[str, Text] = Field(
        {}, description="More variables; `{url}` is the recording proxy and `{key}` a made-up API key"
    )


class FinetuneSection(Section):
    vendor: Annotated[str, AfterValidator(_installed_vendor)] = Field(
        "prime", description="Whose API the service speaks: an entry point in `mlconform.finetune_vendors`"
    )
    api: bool = Field(True, description="`false` tests only the CLI, and never calls the service")
    url: Url = Field("https://api.primeintellect.ai", description="The service, without `/api/v1`")
    token_env: VariableName = Field("PRIME_API_KEY", description="The variable with the API key")
    admin_token_env: VariableName | None = Field(
        None,
        description="The variable with an admin's key, for C43's hosted delete alone. Default: `token_env`",
    )
    team: Text | None = Field(None, description="The team that owns and pays for the runs")
    usd_per_gpu_hour: float | None = Field(
        None, gt=0, description="Your rate. Without it only `spending.max_gpu_hours` can cap a run"
    )
    full_config: ExistingPath | None = Field(
        None, description="A full fine-tune that finishes quickly. Default: two steps of a 0.6B model"
    )
    crash_config: ExistingPath | None = Field(
        None, description="One that is accepted and crashes. Default: `full_config` with no such task"
    )
    live_steps: int = Field(
        20, ge=1, description="The steps of a run that must still be live when its case looks at it"
    )
    may_write_volume: bool = Field(
        False, description="Lets runs write to the `volume` in `full_config`, where their output stays"
    )
    download_command: Annotated[
        Words, AfterValidator(_names_a_checkpoint), AfterValidator(_program_beside_target)
    ] = Field(
        [], description="Downloads a checkpoint to its working folder, from `{run_id}`, `{step}` or `{url}`"
    )
    lora: bool = Field(True, description="Whether the service takes shared LoRA runs")
    lora_config: ExistingPath | None = Field(None, description="A LoRA run. Default: the same small model")
    cordoned_clusters: Words = Field([], description="Ids of clusters that are cordoned now, for C44")
    cordoned_team: Text | None = Field(None, description="A team whose every cluster is cordoned, for C44")
    backing_cluster: BackingCluster | None = None
    cli: Cli | None = None

    @model_validator(mode="after")
    def _no_key_goes_to_another_vendor(self) -> Self:
        if self.vendor != "prime" and self.api and not {"url", "token_env"} <= self.model_fields_set:
            raise ValueError(
                f"needs url and token_env for {self.vendor}, since the defaults are Prime Intellect's"
            )
        return self
