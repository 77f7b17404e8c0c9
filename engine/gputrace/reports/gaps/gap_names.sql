-- reads: gap_partials
SELECT name, row_number() OVER (ORDER BY name) - 1 AS number
FROM (SELECT before AS name FROM gap_partials UNION SELECT after FROM gap_partials)
ORDER BY number
