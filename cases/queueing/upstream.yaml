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
- case: C18[rayjob]
  step: A job that its operator rejects gives its quota back
  symptom: ValidationFailed
  reason: Kueue keeps the quota of a RayJob that KubeRay has found invalid
  link: https://github.com/kubernetes-sigs/kueue/issues/13413
- case: C10
  step: Higher priority preempts
  symptom: Its action enqueue keeps the PodGroup
  reason: Volcano's action enqueue keeps out a job whose quota is in use, and nothing is evicted for such a job
  link: https://github.com/volcano-sh/volcano/issues/4679
- case: C12
  step: Inference reclaims its quota
  symptom: Its action enqueue keeps the PodGroup
  reason: Volcano's action enqueue keeps out a job whose quota is in use, and nothing is evicted for such a job
  link: https://github.com/volcano-sh/volcano/issues/4679
