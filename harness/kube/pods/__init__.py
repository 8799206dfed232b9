"""Pods and what runs them: specs, tracking, jobs and volumes. `Cluster` puts them in a case's hands."""
