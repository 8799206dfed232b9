"""The real Volcano: its scheduler, its controllers and its webhooks."""
