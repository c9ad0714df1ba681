"""What a workflow is: its schema, parser, validator, expressions and library."""
