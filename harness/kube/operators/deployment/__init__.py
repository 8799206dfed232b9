"""A plain Deployment as a way to serve a model."""
