"""A model's scores beside a baseline's or another model's, with bootstrap intervals."""
