"""An existing, disposable deployment: one case at a time, and left with the snapshots that it needs."""

import hashlib

from harness.core.clients.storage import Bucket
from harness.core.errors import Inconclusive
from harness.core.ownership.clock import HOSTED
from harness.core.ownership.ledger import Ledger
from harness.core.ownership.names import owner_of, run_prefix
from harness.core.run import CaseRun
from harness.core.waiting import Overdue, poll
from harness.hotload.hosted.publisher import BucketPublisher
from harness.hotload.hosted.removal import chain_in_use
from harness.hotload.hosted.service import Phase, Service
from harness.hotload.publishing import SNAPSHOT
from harness.hotload.turns import wait_for_turn


def borrow(case_run: CaseRun, service: Service, bucket: Bucket, publisher: BucketPublisher, id: str) -> None:
    wait_for_turn(case_run, service.scope, id)
    _claim(case_run, bucket, id)
    try:
        poll(
            "the deployment's last hot-load to end",
            lambda: [load.id for load in service.loads(id) if load.phase is Phase.ACTIVE],
            lambda active: not active,
            case_run.target.deadline("hotload.load"),
        )
    except Overdue as overdue:
        raise Inconclusive(f"The existing deployment is busy. {overdue}") from None
    publisher.shared = True
    # What an earlier case of this run had to leave can go once this case has moved on from it.
    for identity in chain_in_use(service, id):
        if identity.startswith(run_prefix(case_run.run.id)):
            publisher.take_over(identity)
    case_run.stack.callback(_say_what_stays, case_run, service, bucket, id)


def _claim(case_run: CaseRun, bucket: Bucket, id: str) -> None:
    """The turn is a local lock, so other machines learn of it from a folder in the bucket.

    Each writes its own and then looks, so two that begin together may both stop, and never both go on.
    """
    part = f"turn-{hashlib.sha256(id.encode()).hexdigest()[:8]}"
    claim = case_run.own("hotload", bucket.scope, SNAPSHOT, case_run.name(part))
    with bucket.explained("claim the deployment"):
        bucket.client.put_object(
            Bucket=bucket.name, Key=bucket.key(claim.name, "deployment"), Body=id.encode()
        )
        claims = [owner for name in bucket.folders() if name.endswith(part) and (owner := owner_of(name))]
    for owner in claims:
        if owner.expires > HOSTED.now() and not Ledger(owner.run_id).folder.exists():
            raise Inconclusive(
                f"Run {owner.run_id}, on another machine, is using deployment {id}. Wait for it, "
                f"or if it is dead, run `mlconform sweep --yes --run {owner.run_id}`."
            )


def _say_what_stays(case_run: CaseRun, service: Service, bucket: Bucket, id: str) -> None:
    try:
        chain = ", ".join(f"s3://{bucket.name}/{bucket.key(name)}/" for name in chain_in_use(service, id))
    except Inconclusive:
        chain = "the snapshots of its last hot-load"
    case_run.warnings.append(
        f"Deployment {id} keeps this case's hot-loads in its history, which the API cannot delete. "
        f"It ended on {chain or 'its base weights'}, which stays for as long as the deployment needs it."
    )
