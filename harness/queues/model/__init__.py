"""A site's queues and work as a model: quotas, cohorts, and what each queue can admit."""
