-- What exact_statistics.py gives, for rows that wait in files. It fills in the braces.
WITH partials AS NOT MATERIALIZED (
    SELECT struct_pack({keys}) AS key, * FROM ({rows}) WHERE {chosen}
), keys AS MATERIALIZED (
    SELECT key, row_number() OVER () AS key_id{sums} FROM partials GROUP BY key
), bins AS MATERIALIZED (
    SELECT key_id, bin.value AS value, bin.n AS n, floor(ln(greatest(bin.value, 1)) * 256)::INTEGER AS bucket
    FROM (
        SELECT key_id, unnest(histogram) AS bin
        FROM partials AS p JOIN keys AS k ON p.key IS NOT DISTINCT FROM k.key
    )
), totals AS MATERIALIZED (
    SELECT
        key_id, sum(n)::BIGINT AS members, min(value) AS least_value, max(value) AS greatest_value,
        sum(n * value::HUGEINT) AS summed, sum(n * value::HUGEINT * value) AS squared
    FROM bins
    GROUP BY key_id
), buckets AS (
    SELECT key_id, bucket, size, sum(size) OVER (PARTITION BY key_id ORDER BY bucket)::BIGINT - size AS below
    FROM (SELECT key_id, bucket, sum(n)::BIGINT AS size FROM bins GROUP BY key_id, bucket)
), chosen AS (
    -- Sorting every value is what takes the time, so only the buckets that hold a quantile are sorted.
    -- Their ranks count from the bucket's start.
    SELECT
        key_id, bucket, (members + 1) // 2 - below AS lower_rank, members // 2 + 1 - below AS upper_rank,
        (99 * members + 99) // 100 - below AS p99_rank
    FROM buckets JOIN totals USING (key_id)
    WHERE lower_rank BETWEEN 1 AND size OR upper_rank BETWEEN 1 AND size OR p99_rank BETWEEN 1 AND size
), quantiles AS (
    SELECT
        key_id,
        min(value) FILTER (upto >= lower_rank) AS lower_middle,
        min(value) FILTER (upto >= upper_rank) AS upper_middle,
        min(value) FILTER (upto >= p99_rank) AS p99
    FROM (
        SELECT *, sum(n) OVER (PARTITION BY key_id, bucket ORDER BY value)::BIGINT AS upto
        FROM bins JOIN chosen USING (key_id, bucket)
    )
    GROUP BY key_id
), spreads AS (
    -- Squares about the whole part of the mean are integers, so no order of adding matters.
    SELECT
        *, summed % members AS remainder,
        (squared - summed // members * (summed + remainder))::DOUBLE AS squares
    FROM totals
)
SELECT
    unnest(key), keys.* EXCLUDE (key, key_id),
    coalesce(members, 0) AS count, coalesce(summed, 0)::BIGINT AS total_ns,
    summed / members AS avg_ns, lower_middle + (upper_middle - lower_middle) / 2 AS median_ns,
    least_value AS min_ns, greatest_value AS max_ns,
    if(
        members IS NULL, NULL,
        sqrt(greatest(squares - pow(remainder, 2) / members, 0) / greatest(members - 1, 1))
    ) AS stddev_ns,
    p99 AS p99_ns
FROM keys LEFT JOIN spreads USING (key_id) LEFT JOIN quantiles USING (key_id)
