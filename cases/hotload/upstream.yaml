# Faults in other projects that are known to fail these cases. Each entry is the waiver that accepts it.
- case: C32
  step: Every answer is B's
  symptom: keeps prompts that it cached under another adapter
  reason: llama.cpp reuses prompts that it cached under another LoRA adapter
  link: https://github.com/ggml-org/llama.cpp/issues/26207
- case: C34
  step: Every replica serves B from a full snapshot
  symptom: keeps prompts that it cached under another adapter
  reason: llama.cpp reuses prompts that it cached under another LoRA adapter
  link: https://github.com/ggml-org/llama.cpp/issues/26207
