"""The real llama.cpp server, on CPU, with a tiny model."""
