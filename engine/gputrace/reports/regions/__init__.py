"""Named host ranges, and the work that they own."""
