"""Working through a stage: the brief, the gate and the reviewer."""
