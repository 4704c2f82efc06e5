"""The command line: validate, call, present."""
