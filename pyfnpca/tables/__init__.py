"""Curves in table files: CSV, TSV, xlsx and Parquet."""
