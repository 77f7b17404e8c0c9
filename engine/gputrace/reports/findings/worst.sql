-- reads: worst_gaps, worst_ops
-- parameters: measure, name
SELECT source_index, process, device, start_ns, end_ns
FROM (FROM worst_gaps UNION ALL FROM worst_ops)
WHERE measure = $measure AND name::VARCHAR IS NOT DISTINCT FROM $name::VARCHAR
GROUP BY ALL
ORDER BY sum(time_ns) DESC, source_index, start_ns, process, device, end_ns
LIMIT 1
