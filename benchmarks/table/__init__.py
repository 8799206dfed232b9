"""The table of docs/performance.md: every command at a usual size, and at ten times that."""
