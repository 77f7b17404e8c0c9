-- reads: memory_partials, size_partials, spans, exact_statistics, percent, summed_share
-- parameters: share_parts
WITH partials AS (
    SELECT struct_pack(*COLUMNS('^by_|^name$')) AS key, * FROM memory_partials
), sized AS (
    SELECT struct_pack(*COLUMNS('^by_|^name$')) AS key, histogram FROM size_partials
), sums AS (
    SELECT
        key, summed_share(share_wholes, share_parts, $share_parts) AS share_ns,
        sum(sized_ns) AS sized_ns,
        if(sum(stating_bytes) > 0, sum(pageable_bytes), NULL) AS pageable_bytes,
        if(sum(stating_paging) > 0, sum(pageable_ns), NULL) AS pageable_ns
    FROM partials
    GROUP BY key
)
SELECT * FROM (
    SELECT
        unnest(t.key), t.* EXCLUDE (key), sums.* EXCLUDE (key),
        s.total_ns AS bytes, s.avg_ns AS avg_bytes,
        s.median_ns AS median_bytes, s.min_ns AS min_bytes, s.max_ns AS max_bytes,
        s.stddev_ns AS stddev_bytes, 1e9 * s.total_ns / nullif(sized_ns, 0) AS bytes_per_second,
        percent(share_ns, (SELECT sum(span_ns) FROM spans)) AS pct_of_span
    FROM exact_statistics(partials) AS t
    JOIN sums ON sums.key IS NOT DISTINCT FROM t.key
    LEFT JOIN exact_statistics(sized) AS s ON s.key IS NOT DISTINCT FROM t.key
)
ORDER BY total_ns DESC, name, COLUMNS('^by_')
