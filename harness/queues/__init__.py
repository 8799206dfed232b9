"""Judges a site's own queues, on its cluster or in files. C25, C26 and `check` all start here."""
