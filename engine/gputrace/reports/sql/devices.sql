WITH causes AS (
    SELECT (source_index, process, device, by_stream) AS lane, sum(COLUMNS('^idle_'))
    FROM gap_partials
    GROUP BY lane
)
SELECT
    d.* REPLACE (source_index AS by_source), coalesce(COLUMNS('^idle_.*_ns$'), 0),
    span_ns - busy_ns AS idle_ns, working_ns - compute_ns AS exposed_comm_ns,
    busy_ns - working_ns AS exposed_memory_ns, percent(busy_ns, span_ns) AS busy_pct_of_span
FROM device_partials AS d
LEFT JOIN causes ON lane IS NOT DISTINCT FROM (source_index, process, device, by_stream)
ORDER BY source_index, process, device, by_stream
