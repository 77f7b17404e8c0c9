-- reads: listed, percent
-- For `combined` and `gpu_work`, which each have their own name for the share.
SELECT
    COLUMNS('^by_|^(category|name|count)$|^(total|avg|median|min|max|stddev|p99)_ns$'),
    percent(total_ns, sum(total_ns) OVER ()) AS pct_of_listed_time,
    pct_of_listed_time AS pct_of_gpu_time
FROM listed
WHERE count > 0
ORDER BY total_ns DESC, name, COLUMNS('^by_'), category
