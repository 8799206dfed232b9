# Faults in other projects that are known to fail these cases. Each entry is the waiver that accepts it.
- case: C16
  step: Its new pod runs on the second flavor
  symptom: stale node selector
  reason: JobSet keeps the first flavor's node selector on its child Jobs
  link: https://github.com/kubernetes-sigs/jobset/pull/1294
- case: C17
  step: Both start
  symptom: "is admitted, no pod; TrainJob: Suspended=True"
  reason: Kueue's update drops zero values, which Trainer refuses as a change to an immutable field
  link: https://github.com/kubeflow/trainer/issues/3888
