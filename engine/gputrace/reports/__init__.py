"""The reports, by subject, each beside its SQL."""
