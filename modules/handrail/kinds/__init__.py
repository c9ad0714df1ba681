"""What each kind of stage does to the world. The file of the same name in `workflow/kinds` defines the kind."""
