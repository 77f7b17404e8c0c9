-- reads: gap_partials, exact_statistics, percent
WITH partials AS (
    SELECT struct_pack(*COLUMNS('^(source_index|by_.*|process|device|before|after)$')) AS key, *
    FROM gap_partials
), causes AS (
    SELECT key, sum(COLUMNS('^idle_')) FROM partials GROUP BY key
)
SELECT
    unnest(s.key), s.* EXCLUDE (key), causes.* EXCLUDE (key),
    percent(total_ns, sum(total_ns) OVER ()) AS pct_of_idle_time
FROM exact_statistics(partials) AS s JOIN causes ON s.key IS NOT DISTINCT FROM causes.key
ORDER BY total_ns DESC, s.key
