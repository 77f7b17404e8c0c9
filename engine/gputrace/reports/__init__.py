"""Reports: each is reduced per source, then merged."""
