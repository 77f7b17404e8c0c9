-- One pass gives both histograms: each row of `bins` has either a duration or a size.
WITH bins AS (
    SELECT
        by_process, by_device, by_stream, by_grid, by_block, by_launch, by_region, by_path,
        kind, direction, duration_ns, bytes, grouping(duration_ns) = 0 AS timed,
        count(*) FILTER (counted) AS n,
        sum(coalesce((share_ns * 65536)::HUGEINT, duration_ns::HUGEINT * 65536)) AS units,
        sum(duration_ns) FILTER (counted AND bytes IS NOT NULL) AS sized_ns,
        sum(bytes * pageable::INTEGER) FILTER (counted) AS pageable_bytes,
        sum(duration_ns * pageable::INTEGER) FILTER (counted) AS pageable_ns
    -- An op with no row there has its whole duration for a share.
    FROM selected_ops LEFT JOIN op_shares USING (id)
    WHERE kind != 0
    GROUP BY
        by_process, by_device, by_stream, by_grid, by_block, by_launch, by_region, by_path,
        kind, direction, GROUPING SETS (duration_ns, bytes)
)
SELECT
    COLUMNS('^by_'),
    if(kind = 2, 'memset', coalesce(directions.direction, 'unknown')) AS name,
    list({value: duration_ns, n: n}) FILTER (timed AND n > 0) AS histogram,
    list({value: bytes, n: n}) FILTER (bytes IS NOT NULL AND n > 0) AS sizes,
    sum(units) FILTER (timed) AS share_units,
    sum(sized_ns) FILTER (timed) AS sized_ns,
    sum(if(kind = 2, 0, pageable_bytes)) FILTER (timed) AS pageable_bytes,
    sum(if(kind = 2, 0, pageable_ns)) FILTER (timed) AS pageable_ns
FROM bins LEFT JOIN directions ON directions.code = bins.direction
GROUP BY ALL
