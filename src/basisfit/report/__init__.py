"""Results for people: terminal, figures and HTML."""
