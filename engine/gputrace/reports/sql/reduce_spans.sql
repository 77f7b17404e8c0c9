SELECT process, min(start_ns) AS first_ns, max(start_ns + duration_ns) AS last_ns
FROM stored_ops
WHERE duration_ns > 0 AND ($device IS NULL OR device = $device)
GROUP BY process, device
