"""JupyterLite's kernel assigns its index settings to this module."""
