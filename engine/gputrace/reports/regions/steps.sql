-- reads: step_partials, percent
-- parameters: outlier_ratio
WITH measured AS (
    SELECT
        *, region_ns - kernel_ns - data_ns AS gap_ns,
        idle_host_ns + idle_launch_ns + idle_queued_ns + idle_unknown_ns AS idle_ns,
        median(region_ns) OVER peers AS median_ns,
        row_number() OVER (peers ORDER BY region_ns DESC, index) = 1 AS worst,
        region_ns > $outlier_ratio * median_ns AS slow
    FROM step_partials
    WINDOW peers AS (PARTITION BY source_index, process)
)
SELECT
    *, gap_ns - idle_ns AS other_work_ns,
    percent(region_ns, median_ns) AS pct_of_median_step,
    CASE
        WHEN bool_and(slow) OVER (PARTITION BY source_index, process ORDER BY index) THEN 'warm-up'
        WHEN slow THEN 'slow'
    END AS outlier
FROM measured
ORDER BY source_index, process, index
