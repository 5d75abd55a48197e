"""The cases of benches/limits.py, one module for each area, and what runs them."""
