"""Describes a model's trees: dumps, importances, tables and pictures."""
