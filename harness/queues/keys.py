"""The target's keys for judging the site's own queues."""

from pydantic import Field

from harness.core.target.fields import Name, Section


class QueueReplay(Section):
    runtimes: dict[str, str] = Field(
        {}, description="For each runtime, the ClusterQueue that its jobs are meant for"
    )
    max_workloads: int = Field(500, ge=20, description="The most Workloads that C26 makes, one after another")


class SiteQueueKeys(Section):
    inference_queues: list[Name] = Field(
        [], description="ClusterQueues that C25 audits as inference, besides those in use"
    )
    queue_replay: QueueReplay | None = Field(None, description="Lets C26 join a run")
