"""The kinds of stage that wait for the world: a model, a command, a tool or a person. The rest are in `run/advance`."""
