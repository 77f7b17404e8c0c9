-- reads: profiled_launches
SELECT
    name,
    row_number() OVER (ORDER BY name) - 1 AS name_number,
    count(DISTINCT source_index) AS sources
FROM profiled_launches
GROUP BY name
ORDER BY name_number
