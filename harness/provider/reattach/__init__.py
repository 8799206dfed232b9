"""A job's clients as processes of their own, which C53 kills and replaces."""
