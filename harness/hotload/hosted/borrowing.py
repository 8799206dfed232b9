"""An existing, disposable deployment: one case at a time, and left with the snapshots that it needs."""

from harness.core.clients.http import ApiError
from harness.core.clients.storage import Bucket
from harness.core.errors import Inconclusive
from harness.core.ownership.names import run_prefix
from harness.core.run import CaseRun
from harness.core.waiting import Overdue, poll
from harness.hotload.hosted.publisher import BucketPublisher
from harness.hotload.hosted.removal import chain_in_use
from harness.hotload.hosted.service import Phase, Service
from harness.hotload.turns import wait_for_turn


def borrow(case_run: CaseRun, service: Service, bucket: Bucket, publisher: BucketPublisher, id: str) -> None:
    wait_for_turn(case_run, service.scope, id)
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


def _say_what_stays(case_run: CaseRun, service: Service, bucket: Bucket, id: str) -> None:
    try:
        chain = ", ".join(f"s3://{bucket.name}/{bucket.key(name)}/" for name in chain_in_use(service, id))
    except ApiError:
        chain = "the snapshots of its last hot-load"
    case_run.warnings.append(
        f"Deployment {id} keeps this case's hot-loads in its history, which the API cannot delete. "
        f"It ended on {chain or 'its base weights'}, which stays for as long as the deployment needs it."
    )
