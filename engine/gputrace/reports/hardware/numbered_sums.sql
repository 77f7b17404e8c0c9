-- reads: metric_sums, profiled_launches, metric_rules, names, kinds
-- With numbers for kernels and metrics that hold in all sources.
WITH kernels AS (
    SELECT source_index, record AS first_record, process, device, launch, name_number
    FROM profiled_launches AS l
    JOIN names ON names.name IS NOT DISTINCT FROM l.name
),

rules AS (
    SELECT source_index, number, kind_number
    FROM metric_rules
    JOIN kinds USING (metric, unit)
)

-- Were these joins inner, DuckDB might first pair each launch of a source with each of its rules.
FROM metric_sums
LEFT JOIN kernels USING (source_index, first_record)
LEFT JOIN rules USING (source_index, number)
