"""Keeps released import paths working after their modules have moved."""

from collections.abc import Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# The released module, and those that now hold its names.
MODULES: dict[str, list[str]] = {
    # The core
    "harness.core.catalog": ["harness.core.cases.catalog"],
    "harness.core.profiles": ["harness.core.cases.profiles"],
    "harness.core.selection": ["harness.core.cases.selection"],
    "harness.core.ledger": ["harness.core.ownership.ledger"],
    "harness.core.names": ["harness.core.ownership.names"],
    "harness.core.sweep": ["harness.core.ownership.sweep"],
    "harness.core.teardown": ["harness.core.ownership.teardown"],
    "harness.core.spending": ["harness.core.ownership.spending"],
    "harness.core.clock": ["harness.core.ownership.clock"],
    "harness.core.http": ["harness.core.clients.http"],
    "harness.core.storage": ["harness.core.clients.storage"],
    "harness.core.documents": ["harness.core.support.documents"],
    "harness.core.files": ["harness.core.support.files"],
    "harness.core.nested": ["harness.core.support.nested"],
    # The lab
    "harness.lab.part": ["harness.lab.supervisor.part", "harness.lab.supervisor.components"],
    "harness.lab.cluster.residents": [
        "harness.lab.components.kueue.residents",
        "harness.lab.components.trainer.residents",
        "harness.lab.stand_ins.kserve.residents",
    ],
    # The cluster
    "harness.kube.pod": ["harness.kube.pods.pod"],
    "harness.kube.pod_spec": ["harness.kube.pods.spec"],
    "harness.kube.client": ["harness.kube.api.client"],
    "harness.kube.cluster": ["harness.kube.pods.cluster"],
    "harness.kube.volume": ["harness.kube.pods.volume"],
    "harness.kube.tenant": ["harness.kube.pods.queued_job"],
    "harness.kube.audit": ["harness.kube.operators.kueue.audit"],
    "harness.kube.queues": ["harness.kube.operators.kueue.queues"],
    "harness.kube.recipes": ["harness.kube.operators.trainer.recipes"],
    "harness.kube.trainer": ["harness.kube.operators.trainer.trainer"],
    "harness.kube.train_job": ["harness.kube.operators.trainer.train_job"],
    "harness.kube.serving": ["harness.kube.operators.kserve.serving"],
    # Hot-load
    "harness.hotload.borrowing": ["harness.hotload.hosted.borrowing"],
    "harness.hotload.endpoint": ["harness.hotload.answers.endpoint"],
    "harness.hotload.overlap": ["harness.hotload.hosted.overlap"],
    "harness.hotload.probe": ["harness.hotload.hosted.probe"],
    "harness.hotload.proof": ["harness.hotload.answers.proof"],
    "harness.hotload.removal": ["harness.hotload.hosted.removal"],
    "harness.hotload.service": ["harness.hotload.hosted.service"],
    "harness.hotload.tiny": ["harness.hotload.samples.tiny_gpt2"],
    "harness.hotload.traffic": ["harness.hotload.answers.traffic"],
    "harness.hotload.publisher": ["harness.hotload.publishing"],
    # Fine-tuning
    "harness.finetune.backing": ["harness.finetune.backing_cluster"],
    "harness.finetune.client": ["harness.finetune.vendors.prime.client", "harness.finetune.vendor"],
    "harness.finetune.config": ["harness.finetune.vendors.prime.config"],
    "harness.finetune.env_files": ["harness.finetune.user_files.env_files"],
    "harness.finetune.outcome": ["harness.finetune.vendors.prime.cli_outcome"],
    "harness.finetune.recipes": ["harness.finetune.vendors.prime.recipes"],
    "harness.finetune.recorder": ["harness.finetune.vendors.prime.recording_proxy"],
    "harness.finetune.subject": ["harness.finetune.vendors.prime.cli_under_test"],
    "harness.finetune.toml_file": ["harness.finetune.user_files.toml_file"],
    # Providers
    "harness.provider.account": ["harness.provider.checks.account"],
    "harness.provider.api": ["harness.provider.interface.scrubbed_api"],
    "harness.provider.base": ["harness.provider.interface.base"],
    "harness.provider.client": ["harness.provider.reattach.client_process"],
    "harness.provider.clients": ["harness.provider.reattach.clients"],
    "harness.provider.context": ["harness.provider.interface.context"],
    "harness.provider.contract": ["harness.provider.interface.contract"],
    "harness.provider.fading": ["harness.provider.checks.hanging_job"],
    "harness.provider.job": ["harness.provider.jobs.job"],
    "harness.provider.mailbox": ["harness.provider.interface.presigned"],
    "harness.provider.meter": ["harness.provider.checks.billing"],
    "harness.provider.pages": ["harness.provider.interface.paging"],
    "harness.provider.sandbox": ["harness.provider.checks.orphans"],
    "harness.provider.scaling": ["harness.provider.checks.scaling"],
    "harness.provider.serving": ["harness.provider.checks.serving"],
    "harness.provider.spec": ["harness.provider.interface.spec"],
    "harness.provider.store": ["harness.provider.bucket.job_bucket"],
    "harness.provider.tenancy": ["harness.provider.jobs.ledger_entry"],
    "harness.provider.watching": ["harness.provider.interface.stall_rule"],
}

# `released.module.Name`, and what it is called now.
NAMES: dict[str, str] = {
    # The cluster
    "harness.kube.tenant.Tenant": "QueuedJob",
    "harness.kube.volume.Agent": "VolumeAgent",
    "harness.kube.serving.Service": "InferenceService",
    "harness.kube.serving.Model": "PublishedModel",
    # Hot-load
    "harness.hotload.service.Resource": "HostedResource",
    # Fine-tuning
    "harness.finetune.backing.ClusterView": "BackingClusterReader",
    "harness.finetune.backing.Footprint": "RunOnCluster",
    "harness.finetune.client.Invalid": "ConfigRefused",
    "harness.finetune.client.NotFound": "RunNotFound",
    "harness.finetune.client.Receipt": "DispatchReceipt",
    "harness.finetune.client.TrainingClient": "PrimeClient",
    "harness.finetune.config.Config": "PrimeConfig",
    "harness.finetune.outcome.Outcome": "CliOutcome",
    "harness.finetune.recipes.Recipes": "PrimeRecipes",
    "harness.finetune.recorder.Answer": "ProxyAnswer",
    "harness.finetune.recorder.Recorder": "RecordingProxy",
    "harness.finetune.recorder.Reply": "ProxyReply",
    "harness.finetune.recorder.Request": "RecordedRequest",
    "harness.finetune.subject.Subject": "CliUnderTest",
    "harness.finetune.subject.subject": "cli_under_test",
    # Providers
    "harness.provider.account.Account": "ProviderAccount",
    "harness.provider.client.Client": "ClientProcess",
    "harness.provider.clients.Clients": "JobClients",
    "harness.provider.contract.Progress": "JobProgress",
    "harness.provider.contract.Resource": "GpuResource",
    "harness.provider.contract.State": "JobState",
    "harness.provider.fading.FadingJob": "HangingJob",
    "harness.provider.job.Job": "GpuJob",
    "harness.provider.meter.Meter": "BillingMeter",
    "harness.provider.sandbox.Sandbox": "OrphanTrial",
    "harness.provider.scaling.Pool": "WorkerPool",
    "harness.provider.serving.Endpoint": "AdapterEndpoint",
    "harness.provider.store.Store": "JobBucket",
    "harness.provider.tenancy.Tenancy": "LedgerEntry",
}


class MovedModules(MetaPathFinder, Loader):
    """Last on `sys.meta_path`, so it is asked only for what no file answers."""

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        return ModuleSpec(fullname, self) if fullname in MODULES else None

    def exec_module(self, module: ModuleType) -> None:
        def find(name: str) -> Any:
            now = NAMES.get(f"{module.__name__}.{name}", name)
            for home in map(import_module, [] if name == "__path__" else MODULES[module.__name__]):
                if hasattr(home, now):
                    return getattr(home, now)
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")

        vars(module)["__getattr__"] = find
