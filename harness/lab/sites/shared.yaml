about: >-
  A namespace shared with others. Its LocalQueue `default` is full and preempts,
  Kueue manages jobs that name no queue, and only in labelled namespaces.
settings:
  kueue:
    manageJobsWithoutQueueName: true
    managedJobsNamespaceSelector:
      matchLabels: {example.com/kueue-managed: "true"}
patches:
  /api/v1/namespaces/production:
    metadata: {labels: {example.com/kueue-managed: "true"}}
objects:
  - apiVersion: v1
    kind: Namespace
    metadata: {name: team-a, labels: {example.com/kueue-managed: "true"}}
# A job in this namespace that names no queue lands in theirs, outranks them, and evicts the running one.
bystanders: {namespace: team-a, queue: default}
target:
  cluster: {namespace: team-a}
