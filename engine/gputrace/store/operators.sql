-- reads: named_ranges, stored_operators
FROM named_ranges(stored_operators)
