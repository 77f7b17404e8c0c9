-- reads: metrics
SELECT metric, coalesce(unit, '') AS unit, bool_or(line IS NOT NULL OR instruction IS NOT NULL) AS has_lines
FROM metrics
GROUP BY ALL
ORDER BY ALL
