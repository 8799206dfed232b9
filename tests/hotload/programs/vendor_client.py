"""Drives the stand-in with CoreWeave's own client, and prints what it saw."""

import json
import sys
from pathlib import Path

import boto3
import httpx
from botocore.config import Config
from cwtrain.errors import APIError
from cwtrain.hotload import HotLoader, PromptCachePolicy, check_snapshot_access, inspect_snapshot
from cwtrain.hotload.delta import write_delta
from cwtrain.infra import lifecycle
from cwtrain.infra.client import InferenceClient

given = json.loads(sys.argv[1])
store, a, b, scratch = given["s3"], given["a"], given["b"], Path(given["scratch"])
s3 = boto3.client(
    "s3",
    endpoint_url=store["endpoint"],
    region_name=store["region"],
    aws_access_key_id=store["trainer_access_key"],
    aws_secret_access_key=store["trainer_secret_key"],
    config=Config(s3={"addressing_style": "path"}, request_checksum_calculation="when_required"),
)
client, quick = InferenceClient(given["token"], base_url=given["url"]), {"poll_interval": 0.05}
check_snapshot_access(s3, store["bucket"], "hotload")
gateway = client.create_gateway(given["gateway"])
lifecycle.wait_for_gateway(client, gateway.id, **quick)
deployment = client.create_deployment(given["deployment"])
assert client.create_deployment(given["deployment"]).id == deployment.id
deployment = lifecycle.wait_for_deployment(client, deployment.id, **quick)
(endpoint,) = lifecycle.endpoints(client, deployment)
loader, seen = HotLoader(client, deployment.id, s3=s3, **quick), {"answers": [], "refusals": []}


def ask(load):
    reply = httpx.post(
        f"{lifecycle.rollout_base_url(endpoint)}/completions",
        headers={"Authorization": f"Bearer {given['token']}"},
        json=given["question"] | {"nvext": {"cache_salt": load.id}},
    )
    seen["answers"].append(reply.json()["choices"][0]["text"].strip())


ask(loader.publish(a, "vendor-a"))
write_delta(a, b, scratch / "theirs", version="vendor-b", base_version="vendor-a")
ask(loader.publish(scratch / "theirs", "vendor-b", previous_identity="vendor-a"))
last = loader.trigger("vendor-a", inspect_snapshot(a), prompt_cache_policy=PromptCachePolicy.RESET_ALL)
ask(loader.wait(last.id))
seen["history"] = [load.spec.identity for load in client.list_hot_loads(deployment.id, page_size=1)]
seen["replicas"] = [one.state.name for one in client.list_hot_load_replicas(last.id, page_size=1)]
for refused in (
    lambda: client.cancel_hot_load(last.id),
    lambda: client.get_hot_load(gateway.id),
    lambda: client.create_hot_load(deployment.id, "never-uploaded"),
    lambda: InferenceClient("wrong", base_url=given["url"]).list_gateways(),
):
    try:
        refused()
    except APIError as error:
        seen["refusals"].append(error.code)
lifecycle.delete_deployment(client, deployment.id, **quick)
lifecycle.delete_gateway(client, gateway.id, **quick)
print(json.dumps(seen))
