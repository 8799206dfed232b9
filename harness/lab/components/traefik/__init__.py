"""Traefik, as the controller of the Gateway API."""
