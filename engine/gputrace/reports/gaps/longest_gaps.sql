-- reads: longest_partials
-- parameters: top, default_rows
FROM longest_partials
ORDER BY duration_ns DESC, source_index, start_ns, process, device, COLUMNS('^by_')
LIMIT coalesce($top, $default_rows)
