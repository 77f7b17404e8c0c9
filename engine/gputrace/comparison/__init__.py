"""`diff`: what changed between two captures. A folder named `diff` would hide that function."""
