"""Whether a workflow's stages make sense, alone and together. Start at `validator.py`."""
