-- reads: metric_sums, sources
-- parameters: by_source
WITH summed AS (
    SELECT
        CASE WHEN $by_source THEN source_index END AS source_index,
        name, process, device, launch, metric, unit,
        any_value(nature) AS nature,
        sum(valued) AS valued,
        sum(worded) AS worded,
        sum(figures) AS figures,
        fsum(total) AS total,
        min(least_value) AS "min",
        max(greatest_value) AS "max",
        min(first_text) AS first_text,
        max(last_text) AS last_text,
        sum(timed) AS timed,
        fsum(by_duration) AS by_duration,
        fsum(duration_ns) AS duration_ns,
        sum(with_parts) AS with_parts,
        fsum(numerator) AS numerator,
        fsum(denominator) AS denominator
    FROM metric_sums
    GROUP BY ALL
),

ruled AS (
    SELECT
        *,
        CASE
            WHEN valued = 0 THEN NULL
            WHEN nature = 'count' THEN 'sum'
            WHEN nature = 'rate' AND with_parts = valued AND denominator > 0 THEN 'recomputed'
            WHEN nature = 'rate' AND timed = valued AND duration_ns > 0 THEN 'weighted by duration'
            ELSE 'mean'
        END AS combined_by,
        max(duration_ns) OVER (
            PARTITION BY source_index, name, process, device, launch
        ) AS kernel_ns
    FROM summed
)

SELECT
    source, process, device, launch, name, metric, unit,
    greatest(valued, worded)::BIGINT AS launches,
    CASE
        WHEN combined_by = 'sum' THEN total
        -- Figures that need no combining stay as they were printed.
        WHEN "min" = "max" THEN "min"
        WHEN figures = 1 OR combined_by = 'mean' THEN total / valued
        WHEN combined_by = 'recomputed' THEN numerator / denominator
        ELSE by_duration / duration_ns
    END AS value,
    "min", "max", combined_by,
    CASE WHEN first_text = last_text THEN first_text WHEN worded > 0 THEN '(varies)' END AS text
FROM ruled
LEFT JOIN sources USING (source_index)
ORDER BY
    source_index, process, device, launch, kernel_ns DESC NULLS LAST, name,
    -- What was measured comes before the hundreds of facts about the machine.
    metric <> 'gpu__time_duration.sum', starts_with(metric, 'device__'), nature = 'setting',
    starts_with(metric, 'derived') OR NOT contains(metric, '__'), metric, unit
