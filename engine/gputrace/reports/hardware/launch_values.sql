-- reads: metrics, captured
-- parameters: device, wanted
-- The values of the wanted metrics, one row per metric.
SELECT metric, list(record) AS records, list(value) AS "values"
FROM metrics
WHERE value IS NOT NULL AND line IS NULL AND instruction IS NULL
    AND coalesce(device = $device, true)
    AND metric IN (SELECT metric FROM captured WHERE regexp_matches(metric, $wanted))
GROUP BY metric
ORDER BY metric
