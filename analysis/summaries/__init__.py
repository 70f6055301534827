"""From clean tables to the parts of a result: each measure under its name, or null with the reason."""
