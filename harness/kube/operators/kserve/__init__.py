"""KServe: InferenceServices in Standard mode."""
