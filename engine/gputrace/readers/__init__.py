"""One reader per format. Vendor table and column names appear nowhere else."""
