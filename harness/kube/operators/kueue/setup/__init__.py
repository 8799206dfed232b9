"""Somebody's own queues as a model, and the rules that judge it. C25, C26 and `check` all start here."""
