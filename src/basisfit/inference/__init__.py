"""What can be said of a fit: intervals, support, statistics, diagnostics and effects."""
