"""HTML that needs no network and no script: the report, and any result in a notebook."""
