CREATE TEMP MACRO percent(part, whole) AS 100.0 * part::DOUBLE / nullif(whole::DOUBLE, 0)
