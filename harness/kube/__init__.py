"""The cluster driver."""
