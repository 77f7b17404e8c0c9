-- reads: os_statistics, percent
SELECT *, percent(total_ns, sum(total_ns) OVER ()) AS pct_of_os_time
FROM os_statistics
ORDER BY total_ns DESC, name, COLUMNS('^by_')
