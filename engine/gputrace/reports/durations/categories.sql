-- reads: category_partials, kernel_totals, summary_rows, summary_missing, spans, percent, joined_share
-- parameters: share_parts
WITH parts AS (
    SELECT *, true AS is_timed FROM category_partials
    UNION ALL BY NAME
    SELECT COLUMNS('^by_|^count$|^total_ns$'), op_category AS name, total_ns AS kernel_ns
    FROM kernel_totals
    UNION ALL BY NAME
    SELECT
        COLUMNS('^by_|^count$|^total_ns$'), op_category AS name,
        if(category = 'kernel', total_ns, 0) AS kernel_ns
    FROM summary_rows
    WHERE category IN ('kernel', 'memory')
), merged AS (
    -- Each figure is unknown if it is for any part.
    SELECT
        COLUMNS('^by_|^name$'),
        if(count(count) = count(*), sum(count), NULL)::BIGINT AS count,
        if(count(total_ns) = count(*), sum(total_ns), NULL)::BIGINT AS total_ns,
        if(count(kernel_ns) = count(*), sum(kernel_ns), NULL) AS kernel_ns,
        if(count(is_timed) = count(*), joined_share(sum(share_wholes), sum(share_parts), $share_parts), NULL) AS share_ns
    FROM parts
    GROUP BY ALL
), wholes AS (
    SELECT sum(kernel_ns) AS kernel_time_ns, sum(total_ns) AS gpu_time_ns
    FROM parts
), missing AS (
    -- A log does not list its copies.
    SELECT
        if(count(kernel_time_ns) = count(*), coalesce(sum(kernel_time_ns), 0), NULL) AS kernel_time_ns,
        if(count(gpu_time_ns) = count(*) AND NOT EXISTS (FROM kernel_totals), coalesce(sum(gpu_time_ns), 0), NULL) AS gpu_time_ns
    FROM summary_missing
)
SELECT
    merged.*,
    percent(nullif(kernel_ns, 0), wholes.kernel_time_ns + missing.kernel_time_ns) AS pct_of_kernel_time,
    percent(total_ns, wholes.gpu_time_ns + missing.gpu_time_ns) AS pct_of_gpu_time,
    percent(share_ns, (SELECT sum(span_ns) FROM spans)) AS pct_of_span
FROM merged, wholes, missing
ORDER BY total_ns DESC NULLS LAST, name, COLUMNS('^by_')
