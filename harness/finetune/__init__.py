"""Hosted fine-tuning: TOML routing, the API client, and the CLI under test."""
