"""Coding texts: a codebook, the texts in their context, and a model that labels them."""
