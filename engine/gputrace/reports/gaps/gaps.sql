-- reads: gap_partials, awaited_partials, exact_statistics, percent
WITH names AS MATERIALIZED (
    -- Names run to kilobytes and recur in many rows, so numbers stand for them until the end.
    SELECT name, row_number() OVER (ORDER BY name) AS number
    FROM (SELECT before AS name FROM gap_partials UNION SELECT after FROM gap_partials)
), numbered AS (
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
), every_row AS (
    SELECT
        unnest(s.key), s.key, count, total_ns, median_ns, max_ns,
        causes.* EXCLUDE (key), main_waits.* EXCLUDE (key),
        percent(total_ns, sum(total_ns) OVER ()) AS pct_of_idle_time
    FROM exact_statistics(partials) AS s
    JOIN causes ON s.key IS NOT DISTINCT FROM causes.key
    LEFT JOIN main_waits ON s.key IS NOT DISTINCT FROM main_waits.key
)
SELECT every_row.* EXCLUDE (key) REPLACE (b.name AS before, a.name AS after)
FROM every_row JOIN names AS b ON b.number = before JOIN names AS a ON a.number = after
ORDER BY total_ns DESC, every_row.key
