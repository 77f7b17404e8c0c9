-- reads: gap_partials, percent
WITH bins AS (
    SELECT COLUMNS('^by_'), unnest(histogram, recursive := true) FROM gap_partials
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
ORDER BY COLUMNS('^by_'), digits
