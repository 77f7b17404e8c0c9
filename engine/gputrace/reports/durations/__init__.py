"""Statistics of the durations of ops and calls."""
