"""Extract the English text, keep the gettext catalogs up to date, and generate the translations."""
