"""A served model, of any serving kind: to publish, deploy, ask and roll out."""
