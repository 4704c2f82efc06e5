"""The parts of the page. Each file has a part's layout, and the function that runs it for a tab."""
