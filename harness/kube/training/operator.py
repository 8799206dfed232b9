"""The capability that the target's bucket for checkpoints gives."""

from harness.core.capabilities import Capability, absent, present
from harness.core.clients.storage import Bucket
from harness.core.errors import Missing
from harness.kube.inspection import Inspection, not_set
from harness.kube.operator import Operator
from harness.kube.training.keys import ResumeKeys

BUCKET = "checkpoint_bucket"


def _checkpoint_bucket(inspection: Inspection) -> Capability:
    """The target names a bucket for checkpoints, and its keys can list it."""
    if not (storage := inspection.settings.of(ResumeKeys).resume.storage):
        return not_set(BUCKET, "resume.storage", "a bucket for checkpoints")
    bucket = Bucket(inspection.target, storage)
    if missing := " and ".join(bucket.missing_variables()):
        return absent(BUCKET, f"{missing} not set", "Export the bucket's keys.", Missing.NO_CREDENTIALS)
    bucket.check_access()
    return present(BUCKET, bucket.scope)


OPERATOR = Operator(keys=ResumeKeys, probes={BUCKET: _checkpoint_bucket})
