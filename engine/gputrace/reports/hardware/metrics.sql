-- reads: totals, kinds
WITH ruled AS (
    SELECT
        *,
        CASE
            WHEN valued = 0 THEN NULL
            WHEN nature = 'count' THEN 'sum'
            WHEN nature = 'rate' AND with_parts = valued AND denominator > 0 THEN 'recomputed'
            WHEN nature = 'rate' AND timed = valued AND duration_ns > 0 THEN 'weighted by duration'
            ELSE 'mean'
        END AS combined_by
    FROM totals
    JOIN kinds USING (kind_number)
),

combined AS MATERIALIZED (
    SELECT
        by_source, process, device, launch, name_number, kind_number, duration_ns,
        greatest(valued, worded) AS launches,
        CASE
            WHEN combined_by = 'sum' THEN total
            -- Figures that need no combining stay as they were printed.
            WHEN least_value = greatest_value THEN least_value
            WHEN figures = 1 OR combined_by = 'mean' THEN total / valued
            WHEN combined_by = 'recomputed' THEN numerator / denominator
            ELSE by_duration / duration_ns
        END AS value,
        least_value AS "min",
        greatest_value AS "max",
        combined_by,
        CASE WHEN first_text = last_text THEN first_text WHEN worded > 0 THEN '(varies)' END AS text
    FROM ruled
),

-- The longest first. A window over all rows takes several times as long as a join to these.
kernels AS (
    SELECT
        by_source, process, device, launch, name_number,
        row_number() OVER (
            ORDER BY by_source, process, device, launch, max(duration_ns) DESC NULLS LAST, name_number
        ) AS place
    FROM combined
    GROUP BY by_source, process, device, launch, name_number
)

SELECT combined.* EXCLUDE (duration_ns)
FROM combined
JOIN kernels
    ON kernels.name_number = combined.name_number
    AND kernels.by_source IS NOT DISTINCT FROM combined.by_source
    AND kernels.process IS NOT DISTINCT FROM combined.process
    AND kernels.device IS NOT DISTINCT FROM combined.device
    AND kernels.launch IS NOT DISTINCT FROM combined.launch
ORDER BY place, kind_number
