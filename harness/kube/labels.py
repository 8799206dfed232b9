"""The labels that mark the harness's own objects."""

RUN_LABEL = "mlconform.dev/run"
EXPIRES_LABEL = "mlconform.dev/expires"
CASE_LABEL = "mlconform.dev/case"
OWNER_LABEL = "mlconform.dev/owner"  # on a pod: the object of ours that it belongs to
FAULTY_LABEL = "mlconform.dev/faulty"  # on a job that a case submits to see it refused
RANK_LABEL = "mlconform.dev/rank"  # on a pod that trains, unlike its job's head or launcher
ROLE_LABEL = "mlconform.dev/role"  # on a pod of the user's own job: which of its templates made it
CORDON = "cordon of Node"  # the kind of the ledger's entry for a node that a case has taken out of use
