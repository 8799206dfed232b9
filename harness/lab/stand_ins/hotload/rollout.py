"""A hot-load's way through a deployment, one replica after another."""

from dataclasses import replace
from functools import partial
from itertools import pairwise

from harness.lab.stand_ins.hotload.records import ZONE, HotLoad, ServedDeployment, now
from harness.lab.stand_ins.hotload.replica import ModelReplica, Switch
from harness.lab.stand_ins.hotload.store import BadSnapshot, Parameters, SnapshotStore

_LONGEST_REPLAY = 63


def _along_chain(
    chain: list[str], replica: ModelReplica, deployment: ServedDeployment, store: SnapshotStore, is_on: Switch
) -> Parameters:
    if replica.model and replica.identity in chain[:-1]:
        parameters, start = replica.model.parameters, chain.index(replica.identity)
    else:
        parameters, start = store.full(*deployment.location(chain[0])), 0
    for previous, identity in pairwise(chain[start:]):
        verify = not is_on("skips-checksums")
        parameters = store.apply(parameters, previous, *deployment.location(identity), verify=verify)
    if len(chain) > 3 and is_on("deltas-drift"):
        return replace(parameters, config=parameters.config | {"layer_norm_epsilon": 0.1})
    return parameters


def join(
    replica: ModelReplica, load: HotLoad, deployment: ServedDeployment, store: SnapshotStore, is_on: Switch
) -> None:
    """A new replica loads the deployment's target directly, and then shows in that hot-load's list."""
    chain = [link["identity"] for link in load.record.spec["snapshotChain"]]
    if len(chain) > _LONGEST_REPLAY + 1:
        raise BadSnapshot(f"a new replica replays at most {_LONGEST_REPLAY} deltas")
    if not is_on("new-replica-on-base"):
        replayed = chain[:1] if is_on("new-replica-skips-deltas") else chain
        replica.swap(
            chain[-1], partial(_along_chain, replayed, replica, deployment, store, is_on), reset_cache=False
        )
    if not is_on("replica-lists-freeze"):
        entry = {"name": replica.name, "zone": ZONE, "state": "READY", "currentSnapshotIdentity": chain[-1]}
        load.replicas = load.replicas | {replica.name: entry | {"updatedAt": now()}}


def roll_out(
    load: HotLoad, deployment: ServedDeployment, store: SnapshotStore, is_on: Switch, *, repeated: bool
) -> None:
    spec = load.record.spec
    chain = [link["identity"] for link in spec["snapshotChain"]]
    reset_cache = spec.get("promptCachePolicy") == "PROMPT_CACHE_POLICY_RESET_ALL"
    failing = {"loads-fail": True, "deltas-fail": len(chain) > 1, "resets-fail": reset_cache}

    def fetch(replica: ModelReplica) -> Parameters:
        if replica.model is None and is_on("never-recovers"):
            raise BadSnapshot("the worker is stuck after an earlier failed weight update")
        if replica is deployment.replicas[-1] and any(is_on(name) for name in failing if failing[name]):
            raise BadSnapshot("the worker ran out of memory")
        return _along_chain(chain, replica, deployment, store, is_on)

    def report(replica: ModelReplica, state: str, **fields: str) -> None:
        changed = {"state": state, "transitionedAt": now(), "updatedAt": now(), **fields}
        load.replicas[replica.name] = {**load.replicas[replica.name], **changed}

    load.record.update(state="HOT_LOAD_STATE_IN_PROGRESS")
    for replica in deployment.replicas:
        report(replica, "UPDATING", startedAt=now())
        stale = (
            is_on("stale-replica") and replica is deployment.replicas[-1] and replica.identity != "initial"
        )
        try:
            if not (stale or (repeated and is_on("rollback-ignored"))):
                replica.swap(chain[-1], partial(fetch, replica), reset_cache=reset_cache)
        except Exception as error:
            reason = str(error) if isinstance(error, BadSnapshot) else repr(error)
            report(replica, "ERROR", currentSnapshotIdentity="unknown", errorReason=reason, finishedAt=now())
            problem = f"{replica.name} could not load the snapshot"
            load.record.update(problem, state="HOT_LOAD_STATE_FAILED", finishedAt=now())
            return
        report(replica, "READY", currentSnapshotIdentity=chain[-1], finishedAt=now())
    load.record.update(state="HOT_LOAD_STATE_COMPLETED", finishedAt=now())
