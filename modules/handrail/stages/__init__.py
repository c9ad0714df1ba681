"""What the work of every stage has to hand: its context, its brief and the project's instructions."""
