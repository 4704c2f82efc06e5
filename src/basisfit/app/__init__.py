"""The workbench: a page in the browser that reads, fits and presents through `api`."""
