"""Prometheus, in a pod, scraping the pods that are annotated for it."""
