-- reads: metric_rules
SELECT
    *,
    nullif(unit, '') AS shown_unit,
    row_number() OVER (
        -- What was measured comes before the hundreds of facts about the machine.
        ORDER BY
            metric <> 'gpu__time_duration.sum', starts_with(metric, 'device__'), nature = 'setting',
            starts_with(metric, 'derived') OR NOT contains(metric, '__'), metric, shown_unit
    ) - 1 AS kind_number
FROM (SELECT DISTINCT metric, unit, nature FROM metric_rules)
ORDER BY kind_number
