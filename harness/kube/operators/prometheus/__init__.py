"""The monitoring system: anything that finds workloads and answers Prometheus's query API."""
