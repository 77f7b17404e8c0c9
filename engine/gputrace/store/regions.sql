-- reads: named_ranges, stored_regions
FROM named_ranges(stored_regions)
