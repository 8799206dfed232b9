"""Fills the CNCF's Kubernetes AI conformance checklist from a run, by the rules of its validator."""
