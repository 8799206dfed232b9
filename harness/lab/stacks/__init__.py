"""Sets of controller versions that work together. Each is one go.mod, so they share one build."""
