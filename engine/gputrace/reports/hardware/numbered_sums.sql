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

FROM metric_sums
JOIN kernels USING (source_index, first_record)
JOIN rules USING (source_index, number)
