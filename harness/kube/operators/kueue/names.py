"""Kueue's API group and labels."""

GROUP = "kueue.x-k8s.io"
QUEUE_LABEL = f"{GROUP}/queue-name"
PRIORITY_LABEL = f"{GROUP}/priority-class"
JOB_UID_LABEL = f"{GROUP}/job-uid"
MANAGED_LABEL = f"{GROUP}/managed"
# On the pod templates of a kind that Kueue holds through its pods.
HELD_PODS_ANNOTATION = f"{GROUP}/pod-suspending-parent"
ADMISSION_GATE = f"{GROUP}/admission"
# The controllers of admission checks.
PROVISIONING, MULTIKUEUE = f"{GROUP}/provisioning-request", f"{GROUP}/multikueue"
QUEUE_KINDS = ("ResourceFlavor", "ClusterQueue", "LocalQueue", "WorkloadPriorityClass")
# A LocalQueue of this name takes whatever in its namespace names no queue.
DEFAULT_QUEUE = "default"
