"""Views of many runs: an HTML page and its Markdown twin."""
