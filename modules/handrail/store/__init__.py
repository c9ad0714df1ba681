"""The log, the inbox and the lease."""
