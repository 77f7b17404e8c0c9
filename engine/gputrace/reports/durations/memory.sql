-- reads: memory_statistics, size_statistics, spans, percent, joined_share
-- parameters: share_parts
WITH times AS (
    SELECT struct_pack(*COLUMNS('^by_|^name$')) AS key, * FROM memory_statistics
), sizes AS (
    SELECT
        struct_pack(*COLUMNS('^by_|^name$')) AS key,
        total_ns AS bytes, avg_ns AS avg_bytes, median_ns AS median_bytes,
        min_ns AS min_bytes, max_ns AS max_bytes, stddev_ns AS stddev_bytes
    FROM size_statistics
)
SELECT
    times.* EXCLUDE (key) REPLACE (
        if(stating_bytes > 0, pageable_bytes, NULL) AS pageable_bytes,
        if(stating_paging > 0, pageable_ns, NULL) AS pageable_ns
    ),
    sizes.* EXCLUDE (key),
    1e9 * bytes / nullif(sized_ns, 0) AS bytes_per_second,
    joined_share(share_wholes, share_parts, $share_parts) AS share_ns,
    percent(share_ns, (SELECT sum(span_ns) FROM spans)) AS pct_of_span
FROM times LEFT JOIN sizes ON sizes.key IS NOT DISTINCT FROM times.key
ORDER BY total_ns DESC, name, COLUMNS('^by_')
