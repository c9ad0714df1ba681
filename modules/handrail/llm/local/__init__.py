"""`local:NAME`: a GGUF model on llama.cpp's server, in a process that ends with Handrail."""

TRIAL_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
