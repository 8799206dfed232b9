"""Reading the TOML and env files that a user brings, with a line for every complaint."""
