"""Runs the catalog under pytest. `harness.plugin.hooks` is the plugin to load."""
