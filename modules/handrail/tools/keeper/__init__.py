"""The keeper: a small process that starts commands, and leaves nothing of them behind even if Handrail is killed.

`server` takes jobs and hands each to a supervisor, which is quicker than starting Python anew. The keeper runs with
the standard library alone, so nothing here may import the rest of Handrail, apart from `base.files`,
`workspace.mirror`, `workspace.descriptors` and `workspace.touches`.
"""
