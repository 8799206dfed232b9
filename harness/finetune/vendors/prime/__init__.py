"""Prime Intellect: its hosted training API, its TOML files, and the contract of its CLI."""
