"""Lets the cluster's pods reach the lab's S3 server."""
