"""One HTML file that opens with no network."""
