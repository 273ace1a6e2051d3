"""Reads data files: CSV and its kin, Parquet and LIBSVM."""
