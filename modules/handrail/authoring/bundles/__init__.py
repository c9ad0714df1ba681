"""A workflow with its agents as one `.flow.zip`, into and out of a library."""
