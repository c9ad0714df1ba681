"""The agent loop, its plugins and compaction. Nothing here knows of workflows."""
