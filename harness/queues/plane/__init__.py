"""Puts a site's objects to the real programs of a private control plane. `check` and `plan` share it."""
