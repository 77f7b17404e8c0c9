"""One reader per format. Vendor table and column names appear nowhere else."""

ENTRY_POINT_GROUP = "gputrace.readers"
"""Of plug-ins."""
