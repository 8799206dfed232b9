"""llama.cpp's server: whole models through its router, and LoRA adapters by their scales."""
