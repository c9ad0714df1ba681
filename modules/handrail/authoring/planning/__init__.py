"""The planner. A model picks and fills in; code builds and checks each candidate; only a person starts one."""
