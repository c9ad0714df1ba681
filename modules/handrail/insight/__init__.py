"""What can be learnt from logs: timelines, receipts, metrics, traces, replays and evals."""
