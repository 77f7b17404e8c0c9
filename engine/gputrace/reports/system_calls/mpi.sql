-- reads: mpi_statistics, percent
SELECT
    * REPLACE (if(sized > 0, bytes, NULL) AS bytes),
    percent(total_ns, sum(total_ns) OVER ()) AS pct_of_mpi_time
FROM mpi_statistics
ORDER BY total_ns DESC, name, COLUMNS('^by_')
