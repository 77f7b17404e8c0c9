-- reads: numbered_gaps, awaited_partials, names, percent
-- It gives `before` and `after` as their numbers in `names`.
WITH gaps AS (
    SELECT struct_pack(*COLUMNS('^(source_index|by_.*|process|device|before|after)$')) AS key, *
    FROM numbered_gaps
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
    gaps.* EXCLUDE (key), main_waits.* EXCLUDE (key),
    percent(total_ns, sum(total_ns) OVER ()) AS pct_of_idle_time
FROM gaps LEFT JOIN main_waits ON gaps.key IS NOT DISTINCT FROM main_waits.key
ORDER BY total_ns DESC, gaps.key
