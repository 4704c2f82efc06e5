"""The figures of a contest's report, as small panels that a page can reflow."""
