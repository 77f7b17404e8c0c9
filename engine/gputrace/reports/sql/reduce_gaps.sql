SELECT
    process, device, by_stream, earlier.name AS before, later.name AS after, waits.name AS wait,
    histogram, COLUMNS('^idle_')
FROM (
    SELECT
        lane, before_id, after_id, wait_id, list({value: length, n: n}) AS histogram,
        sum(COLUMNS('^idle_'))::BIGINT
    FROM (
        SELECT lane, before_id, after_id, wait_id, length, count(*) AS n, sum(COLUMNS('^idle_'))
        FROM single_gaps
        GROUP BY lane, before_id, after_id, wait_id, length
    )
    GROUP BY lane, before_id, after_id, wait_id
)
JOIN lanes USING (lane)
JOIN stored_names AS earlier ON earlier.name_id = before_id
JOIN stored_names AS later ON later.name_id = after_id
LEFT JOIN stored_names AS waits ON waits.name_id = wait_id
