"""The figures of a report, one file for each question that they answer."""
