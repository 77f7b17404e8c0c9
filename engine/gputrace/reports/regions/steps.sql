-- reads: step_partials, percent
-- parameters: outlier_ratio
WITH measured AS (
    SELECT
        *, region_ns - kernel_ns - data_ns AS gap_ns,
        idle_host_ns + idle_launch_ns + idle_queued_ns + idle_unknown_ns AS idle_ns,
        median(elapsed_ns) OVER peers AS median_ns,
        row_number() OVER (peers ORDER BY elapsed_ns DESC, index) = 1 AS worst,
        elapsed_ns > $outlier_ratio * median_ns AS slow,
        if(products > 0, flops_high::HUGEINT * 4294967296 + flops_low, NULL)::DOUBLE AS flops,
        (lost_high::HUGEINT * 4294967296 + lost_low)::DOUBLE AS lost_flops
    FROM step_partials
    WINDOW peers AS (PARTITION BY source_index, process, phase)
),
ordered AS (
    SELECT
        *, bool_and(slow) OVER (PARTITION BY source_index, process, phase ORDER BY index) AS is_leading
    FROM measured
),
judged AS (
    SELECT
        *, count(*) FILTER (slow AND NOT is_leading) OVER peers AS later_slow,
        later_slow >= greatest(2, count(*) OVER peers / 4)
        AND elapsed_ns <= $outlier_ratio * max(elapsed_ns) FILTER (NOT is_leading) OVER peers AS recurs
    FROM ordered
    WINDOW peers AS (PARTITION BY source_index, process, phase)
)
SELECT
    *, gap_ns - idle_ns AS other_work_ns,
    percent(elapsed_ns, median_ns) AS pct_of_median_step,
    if(cuts = 0, 1e9 * (flops - lost_flops) / nullif(elapsed_ns - backlog_ns, 0), NULL) AS flops_per_second,
    CASE
        WHEN is_leading AND NOT recurs THEN 'warm-up'
        WHEN slow THEN 'slow'
    END AS outlier
FROM judged
ORDER BY source_index, process, index
