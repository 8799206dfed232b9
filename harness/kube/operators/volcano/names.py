"""Volcano's own names, and the capabilities that the harness finds of it."""

GROUP = "scheduling.volcano.sh"
SCHEDULER_NAME = "volcano"
GROUP_ANNOTATION = "scheduling.k8s.io/group-name"
PREEMPTABLE = "volcano.sh/preemptable"
COHORT = "cohort"  # how the name of a case's parent queue ends

VOLCANO, NODES, PREEMPTS, RECLAIMS = "volcano", "volcano_nodes", "volcano_preempts", "volcano_reclaims"
