-- reads: device_partials, sources, percent
-- parameters: straggler_pct
WITH per_rank AS (
    SELECT
        source_index, process, count(DISTINCT [device]) AS devices, sum(span_ns) AS span_ns, sum(busy_ns) AS busy_ns,
        sum(span_ns - busy_ns) AS idle_ns, sum(compute_ns) AS compute_ns,
        sum(working_ns - compute_ns) AS exposed_comm_ns,
        sum(span_ns - working_ns + compute_ns) AS own_ns
    FROM device_partials
    GROUP BY ALL
), compared AS (
    SELECT
        *, percent(compute_ns, median(compute_ns) OVER ()) AS compute_pct_of_median,
        percent(own_ns, median(own_ns) OVER ()) AS own_pct_of_median
    FROM per_rank
)
SELECT
    compared.*, source, rank,
    coalesce(greatest(compute_pct_of_median, own_pct_of_median) >= $straggler_pct, false) AS straggler
FROM compared JOIN sources USING (source_index)
ORDER BY straggler DESC, if(straggler, own_ns, 0) DESC, rank, source_index, process
