"""Reading and writing tables, JSON and Parquet, and downloading files."""
