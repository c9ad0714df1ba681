"""A store in the data folder, for the processes of one machine."""
