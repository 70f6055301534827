"""A study's tables, declared once, and the data package that is written from them."""
