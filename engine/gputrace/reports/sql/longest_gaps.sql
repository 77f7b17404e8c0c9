SELECT * REPLACE (source_index AS by_source)
FROM longest_partials
ORDER BY duration_ns DESC, source_index, start_ns, process, device, by_stream
LIMIT coalesce($top, $default_rows)
