"""Step 1: a file, a workbook or a frame to cells."""
