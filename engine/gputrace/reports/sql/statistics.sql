-- Exact statistics from histograms, which merge across sources where medians would not.
-- `partials` names a relation with a struct `key` and a `histogram`, a list of {value, n}.
CREATE MACRO exact_statistics(partials) AS TABLE
WITH keys AS MATERIALIZED (
    SELECT key, row_number() OVER () AS g FROM (SELECT DISTINCT key FROM query_table(partials))
), bins AS (
    SELECT g, bin.value AS value, sum(bin.n)::BIGINT AS n
    FROM (
        SELECT g, unnest(histogram) AS bin
        FROM query_table(partials) AS p JOIN keys AS k ON p.key IS NOT DISTINCT FROM k.key
    )
    GROUP BY ALL
), ranked AS (
    SELECT
        *,
        sum(n) OVER (ordered ROWS UNBOUNDED PRECEDING)::BIGINT AS upto,
        sum(n) OVER whole::BIGINT AS members,
        sum(n * value::HUGEINT) OVER whole AS summed
    FROM bins
    WINDOW ordered AS (PARTITION BY g ORDER BY value), whole AS (PARTITION BY g)
), figures AS (
    SELECT
        g, members, summed, min(value) AS least_value, max(value) AS greatest_value,
        min(value) FILTER (upto >= (members + 1) // 2) AS lower_middle,
        min(value) FILTER (upto >= members // 2 + 1) AS upper_middle,
        min(value) FILTER (upto >= (99 * members + 99) // 100) AS p99,
        -- Squares about the whole part of the mean are integers, so no order of adding matters.
        sum(n * (value - summed // members) * (value - summed // members))::DOUBLE
            - pow(summed % members, 2) / members AS squares
    FROM ranked
    GROUP BY g, members, summed
)
SELECT
    key, coalesce(members, 0) AS count, coalesce(summed, 0)::BIGINT AS total_ns,
    summed / members AS avg_ns, lower_middle + (upper_middle - lower_middle) / 2 AS median_ns,
    least_value AS min_ns, greatest_value AS max_ns,
    sqrt(greatest(squares, 0) / greatest(members - 1, 1)) + 0 * members AS stddev_ns, p99 AS p99_ns
FROM keys LEFT JOIN figures USING (g);

CREATE MACRO percent(part, whole) AS 100.0 * part::DOUBLE / nullif(whole::DOUBLE, 0);

-- Shares are added as integers, in 65536ths of a nanosecond, so that their sum is repeatable.
CREATE MACRO from_share_units(units) AS units::DOUBLE / 65536;
