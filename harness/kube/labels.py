"""The labels that mark the harness's own objects."""

RUN_LABEL = "mlconform.dev/run"
EXPIRES_LABEL = "mlconform.dev/expires"
CASE_LABEL = "mlconform.dev/case"
OWNER_LABEL = "mlconform.dev/owner"  # on a pod: the object of ours that it belongs to
