-- reads: device_partials, gap_partials, percent
WITH lanes AS (
    SELECT struct_pack(*COLUMNS('^(source_index|process|device|by_.*)$')) AS lane, * FROM device_partials
), gaps AS (
    SELECT struct_pack(*COLUMNS('^(source_index|process|device|by_.*)$')) AS lane, * FROM gap_partials
), times AS (
    SELECT lane, sum(COLUMNS('^ops$|_ns$')) FROM lanes GROUP BY lane
), causes AS (
    SELECT lane, sum(COLUMNS('^idle_')) FROM gaps GROUP BY lane
)
SELECT
    unnest(times.lane), times.* EXCLUDE (lane), coalesce(COLUMNS('^idle_.*_ns$'), 0),
    span_ns - busy_ns AS idle_ns, working_ns - compute_ns AS exposed_comm_ns,
    busy_ns - working_ns AS exposed_memory_ns, percent(busy_ns, span_ns) AS busy_pct_of_span
FROM times LEFT JOIN causes ON times.lane IS NOT DISTINCT FROM causes.lane
ORDER BY times.lane.source_index, times.lane
