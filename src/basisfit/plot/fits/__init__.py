"""The figures of a fit: for files, notebooks and the pages on a model."""
