"""The method `law`: a table of named laws, and a search for those without a name."""
