"""Stages one of the sites in `harness/lab/sites` on the cluster, and takes it off again."""
