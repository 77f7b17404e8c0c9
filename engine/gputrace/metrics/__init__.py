"""Hardware metrics: their names, meanings and arithmetic."""
