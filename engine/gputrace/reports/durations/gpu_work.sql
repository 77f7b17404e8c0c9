-- reads: kernel_statistics, memory_statistics, percent
SELECT
    COLUMNS('^by_|^(category|name|count)$|^(total|avg|median|min|max|stddev|p99)_ns$'),
    percent(total_ns, sum(total_ns) OVER ()) AS pct_of_gpu_time
FROM (
    SELECT 'kernel' AS category, * FROM kernel_statistics
    UNION ALL BY NAME SELECT 'memory' AS category, * FROM memory_statistics
)
WHERE count > 0
ORDER BY total_ns DESC, name, COLUMNS('^by_'), category
