WITH bins AS (
    SELECT
        by_source, if($by_process, process, NULL) AS by_process,
        if($by_device, device, NULL) AS by_device, by_stream, unnest(histogram, recursive := true)
    FROM gap_partials
), buckets AS (
    SELECT
        COLUMNS('^by_'), greatest(length(value::VARCHAR), 3) AS digits,
        sum(n) AS count, sum(n * value::HUGEINT) AS total_ns
    FROM bins
    GROUP BY ALL
)
SELECT
    *, if(digits = 3, 0, pow(10, digits - 1))::BIGINT AS from_ns, try_cast(pow(10, digits) AS BIGINT) AS to_ns,
    percent(total_ns, sum(total_ns) OVER ()) AS pct_of_idle_time
FROM buckets
ORDER BY by_source, by_process, by_device, by_stream, digits
