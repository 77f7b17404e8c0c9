SELECT
    by_process AS process, by_device AS device, by_stream AS stream,
    if(kind = 0, 'kernels', 'memory') AS category,
    CASE kind WHEN 0 THEN name WHEN 2 THEN 'memset' ELSE coalesce(d.direction, 'unknown') END AS name,
    count, total_ns
FROM (
    SELECT
        by_process, by_device, by_stream, kind, direction, name_id,
        count(*) AS count, sum(duration_ns)::BIGINT AS total_ns
    FROM selected_ops
    WHERE counted
    GROUP BY ALL
) AS o
JOIN stored_names USING (name_id)
LEFT JOIN directions AS d ON d.code = o.direction
