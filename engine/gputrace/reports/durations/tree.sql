-- reads: tree_partials, percent
WITH nodes AS (
    SELECT
        source_index, process, device, stream, category, name AS leaf,
        3 - bit_count(grouping(stream, category, name)) AS level,
        sum(count)::BIGINT AS count, sum(total_ns)::BIGINT AS total_ns
    FROM tree_partials
    GROUP BY source_index, process, device, ROLLUP (stream, category, name)
), placed AS (
    SELECT
        *,
        max(total_ns) OVER (PARTITION BY source_index, process, device) AS device_ns,
        max(total_ns) OVER (PARTITION BY source_index, process, device, level > 0, stream) AS stream_ns,
        max(total_ns) OVER (PARTITION BY source_index, process, device, stream, category) AS category_ns,
        ['device ' || coalesce(device::VARCHAR, '?'), 'stream ' || coalesce(stream::VARCHAR, '?'), category, leaf][:level + 1] AS steps
    FROM nodes
)
SELECT
    source_index, process, device, stream, level, steps[-1] AS name,
    array_to_string(steps, ' > ') AS path, count, total_ns,
    percent(total_ns, [device_ns, device_ns, stream_ns, category_ns][level + 1]) AS pct_of_parent,
    percent(total_ns, device_ns) AS pct_of_device
FROM placed
ORDER BY
    source_index, process, device, level > 0, stream_ns DESC, stream,
    level > 1, category_ns DESC, category, level, total_ns DESC, leaf
