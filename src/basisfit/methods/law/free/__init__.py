"""The free search: forms of any inputs that are grown step by step, and have no name."""
