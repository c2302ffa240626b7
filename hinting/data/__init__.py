"""Data sets: downloading, parsing, splitting, attribution and Parquet storage."""
