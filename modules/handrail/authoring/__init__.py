"""Making and keeping workflows: the library, versions, the editor, importers, bundles and the planner."""
