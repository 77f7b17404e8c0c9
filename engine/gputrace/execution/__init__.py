"""A run: plan the reports, reduce each source to partial tables, and merge those."""
