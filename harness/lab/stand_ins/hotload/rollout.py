"""A hot-load's way through a deployment, one replica after another."""

from functools import partial
from itertools import pairwise

from harness.lab.stand_ins.hotload.records import Deployment, HotLoad, now
from harness.lab.stand_ins.hotload.replica import Replica, Switch
from harness.lab.stand_ins.hotload.store import BadSnapshot, Parameters, Store


def roll_out(load: HotLoad, deployment: Deployment, store: Store, is_on: Switch, *, repeated: bool) -> None:
    spec = load.record.spec
    chain = [link["identity"] for link in spec["snapshotChain"]]
    reset_cache = spec.get("promptCachePolicy") == "PROMPT_CACHE_POLICY_RESET_ALL"

    def fetch(replica: Replica) -> Parameters:
        if replica.model is None and is_on("never-recovers"):
            raise BadSnapshot("the worker is stuck after an earlier failed weight update")
        if replica.model and replica.identity in chain[:-1]:
            parameters, start = replica.model.parameters, chain.index(replica.identity)
        else:
            parameters, start = store.full(*deployment.location(chain[0])), 0
        for previous, identity in pairwise(chain[start:]):
            verify = not is_on("skips-checksums")
            parameters = store.apply(parameters, previous, *deployment.location(identity), verify=verify)
        return parameters

    def report(replica: Replica, state: str, **fields: str) -> None:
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
