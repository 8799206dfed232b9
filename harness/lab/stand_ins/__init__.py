"""Servers of our own that stand in for what cannot be had here. They share no code with the drivers."""
