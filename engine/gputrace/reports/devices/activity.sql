-- reads: activity_partials
-- parameters: most_rows
WITH joining AS (
    SELECT ceil(log2(greatest(count(*) / $most_rows, 1)))::INTEGER AS doublings
    FROM (SELECT DISTINCT source_index, process, device, at_ns FROM activity_partials)
), widened AS (
    SELECT activity_partials.*, width_ns << doublings AS joined_ns FROM activity_partials, joining
), bins AS (
    SELECT
        source_index, process, device, at_ns & -joined_ns AS bin_ns, joined_ns,
        sum(COLUMNS('^(compute|exposed|idle)_'))::BIGINT
    FROM widened
    GROUP BY source_index, process, device, bin_ns, joined_ns
)
SELECT
    *, bin_ns AS at_ns, joined_ns AS width_ns,
    compute_ns + exposed_comm_ns + exposed_memory_ns
    + idle_host_ns + idle_launch_ns + idle_queued_ns + idle_unknown_ns AS span_ns
FROM bins
ORDER BY source_index, process, device, bin_ns
