"""Replaces JupyterLite's installer, which every kernel imports. The site has no package index."""
