"""The ways to find people. `method_table.py` lists them."""
