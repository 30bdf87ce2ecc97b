"""Build the parts of the site that run Python in the browser."""
