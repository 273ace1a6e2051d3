"""Reads and writes files: CSV and its kin, Parquet, LIBSVM, saved matrices and feature maps."""
