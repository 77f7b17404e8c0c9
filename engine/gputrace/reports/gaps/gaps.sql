-- reads: gap_partials, awaited_partials, names, exact_statistics, percent
-- It gives `before` and `after` as their numbers in `names`.
WITH numbered AS (
    SELECT gap_partials.* REPLACE (b.number AS before, a.number AS after)
    FROM gap_partials JOIN names AS b ON b.name = before JOIN names AS a ON a.name = after
), partials AS MATERIALIZED (
    SELECT struct_pack(*COLUMNS('^(source_index|by_.*|process|device|before|after)$')) AS key, *
    FROM numbered
), causes AS (
    SELECT key, sum(COLUMNS('^idle_'))::BIGINT FROM partials GROUP BY key
), waits AS (
    SELECT
        struct_pack(*COLUMNS('^(source_index|by_.*|process|device|before|after)$')) AS key,
        awaited, awaited_device, awaited_stream, awaited_evidence, sum(awaited_ns) AS awaited_ns
    FROM (
        SELECT awaited_partials.* REPLACE (b.number AS before, a.number AS after)
        FROM awaited_partials JOIN names AS b ON b.name = before JOIN names AS a ON a.name = after
    )
    GROUP BY ALL
), main_waits AS (
    FROM waits
    QUALIFY row_number() OVER (
        PARTITION BY key
        ORDER BY awaited_ns DESC, awaited_device, awaited_stream, awaited, awaited_evidence
    ) = 1
)
SELECT
    unnest(s.key), count, total_ns, median_ns, max_ns,
    causes.* EXCLUDE (key), main_waits.* EXCLUDE (key),
    percent(total_ns, sum(total_ns) OVER ()) AS pct_of_idle_time
FROM exact_statistics(partials) AS s
JOIN causes ON s.key IS NOT DISTINCT FROM causes.key
LEFT JOIN main_waits ON s.key IS NOT DISTINCT FROM main_waits.key
ORDER BY total_ns DESC, s.key
