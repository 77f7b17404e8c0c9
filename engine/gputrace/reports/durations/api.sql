-- reads: call_statistics, percent
SELECT *, percent(total_ns, sum(total_ns) OVER ()) AS pct_of_api_time
FROM call_statistics
ORDER BY total_ns DESC, name, COLUMNS('^by_')
