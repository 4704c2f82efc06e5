"""Step 1: text, a workbook or Parquet to cells."""
