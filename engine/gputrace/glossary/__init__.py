"""What the names in our output mean."""
