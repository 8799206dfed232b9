about: Kueue has no integration for pods, Deployments or TrainJobs.
settings:
  kueue:
    integrations:
      frameworks: [batch/job, jobset.x-k8s.io/jobset]
