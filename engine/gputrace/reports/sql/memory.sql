WITH partials AS (
    SELECT struct_pack(*COLUMNS('^by_|^name$')) AS key, * FROM memory_partials
), sized AS (
    SELECT key, sizes AS histogram FROM partials
), sums AS (
    SELECT
        key, from_share_units(sum(share_units)) AS share_ns, sum(sized_ns) AS sized_ns,
        sum(pageable_bytes) AS pageable_bytes, sum(pageable_ns) AS pageable_ns
    FROM partials
    GROUP BY key
)
SELECT * FROM (
    SELECT
        unnest(t.key), t.* EXCLUDE (key), sums.* EXCLUDE (key),
        if(s.count > 0, s.total_ns, NULL) AS bytes, s.avg_ns AS avg_bytes,
        s.median_ns AS median_bytes, s.min_ns AS min_bytes, s.max_ns AS max_bytes,
        s.stddev_ns AS stddev_bytes, 1e9 * s.total_ns / nullif(sized_ns, 0) AS bytes_per_second,
        percent(share_ns, (SELECT sum(span_ns) FROM spans)) AS pct_of_span
    FROM exact_statistics(partials) AS t
    JOIN exact_statistics(sized) AS s ON s.key IS NOT DISTINCT FROM t.key
    JOIN sums ON sums.key IS NOT DISTINCT FROM t.key
)
ORDER BY total_ns DESC, name, COLUMNS('^by_')
