"""Loads an OpenAI-compatible endpoint at a fixed rate, and times its tokens."""
