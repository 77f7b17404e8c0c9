SELECT
    by_source, if($by_process, process, NULL) AS by_process, if($by_device, device, NULL) AS by_device,
    wait AS name, sum(list_sum([bin.n FOR bin IN histogram])) AS count,
    sum(idle_host_ns + idle_launch_ns + idle_queued_ns) AS total_ns,
    sum(idle_sync_ns) AS idle_sync_ns,
    percent(sum(idle_host_ns + idle_launch_ns + idle_queued_ns), (SELECT sum(span_ns) FROM spans)) AS pct_of_span
FROM gap_partials
WHERE wait IS NOT NULL
GROUP BY 1, 2, 3, 4
ORDER BY total_ns DESC, name, 1, 2, 3
