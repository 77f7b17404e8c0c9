-- reads: metrics
-- parameters: by_process, by_device, by_launch, device
-- Every launch, or summary of launches, with the keys that --by asks for.
SELECT
    record,
    any_value(name) AS name,
    CASE WHEN $by_process THEN any_value(process) END AS process,
    CASE WHEN $by_device THEN any_value(device) END AS device,
    CASE WHEN $by_launch THEN any_value(launch) END AS launch,
    any_value(launches) AS launches
FROM metrics
WHERE coalesce(device = $device, true)
GROUP BY record
ORDER BY record
