"""Each command's arguments and help. All of these load for every command, so they import the rest as they run."""
