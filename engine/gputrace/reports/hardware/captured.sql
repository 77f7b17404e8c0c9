-- reads: metrics
SELECT DISTINCT metric, coalesce(unit, '') AS unit FROM metrics
