"""C99: a source file and its header."""
