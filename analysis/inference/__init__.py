"""The tests that a result offers as evidence, under `findings`. docs/reference/inference.md is the manual."""
