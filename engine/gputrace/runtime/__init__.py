"""The machine: limits, threads, temporary files, locks, progress and DuckDB."""
