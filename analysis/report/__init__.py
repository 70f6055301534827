"""The report: which figures and tables a result gives, and the page that holds them."""
