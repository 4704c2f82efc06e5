"""Finding rows whose target is an outlier."""
