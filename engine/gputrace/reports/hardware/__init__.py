"""Reports over hardware metrics."""
