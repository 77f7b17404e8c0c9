-- reads: kernel_statistics, kernel_totals, memory_partials, spans, percent, joined_share
-- parameters: share_parts
WITH every_row AS (
    SELECT *, joined_share(share_wholes, share_parts, $share_parts) AS share_ns FROM kernel_statistics
    UNION ALL BY NAME
    -- Logs with totals only.
    SELECT
        COLUMNS('^by_'), name, sum(count)::BIGINT AS count, sum(total_ns)::BIGINT AS total_ns,
        sum(total_ns) / sum(count) AS avg_ns, min(min_ns) AS min_ns, max(max_ns) AS max_ns,
        sum(elapsed_ns)::BIGINT AS elapsed_ns,
        sum(elapsed_ns - total_ns)::BIGINT AS launch_overhead_ns
    FROM kernel_totals
    GROUP BY ALL
), memory AS (
    SELECT
        coalesce(sum(bin.value::HUGEINT * bin.n), 0) AS memory_ns,
        bool_or(starts_with(name, 'unified')) AS has_migrations
    FROM (SELECT name, unnest(histogram) AS bin FROM memory_partials)
)
SELECT
    every_row.* REPLACE (if(has_migrations, migrated_bytes, NULL) AS migrated_bytes),
    memory_ns::BIGINT AS memory_ns,  -- For with_summaries.sql.
    percent(total_ns, sum(total_ns) OVER ()) AS pct_of_kernel_time,
    if(share_ns IS NULL, NULL, percent(total_ns, sum(total_ns) OVER () + memory_ns)) AS pct_of_gpu_time,
    percent(share_ns, (SELECT sum(span_ns) FROM spans)) AS pct_of_span
FROM every_row, memory
ORDER BY total_ns DESC NULLS LAST, elapsed_ns DESC, name, COLUMNS('^by_')
