-- reads: metrics, launches, rules
-- The sums that each way of combining needs. Which one applies is decided over all sources.
-- A kernel is known by its first record, and a metric by the number of its rule.
WITH numbered_launches AS (
    SELECT *, min(record) OVER (PARTITION BY name, process, device, launch) AS first_record
    FROM launches
),

measured AS NOT MATERIALIZED (
    SELECT record, metric, unit, value, "min", "max", text
    FROM metrics
    WHERE line IS NULL AND instruction IS NULL
),

parts AS (
    SELECT record, metric, any_value(value) AS value
    FROM measured
    WHERE metric IN (SELECT numerator FROM rules UNION SELECT denominator FROM rules)
    GROUP BY ALL
),

weighted AS (
    SELECT
        l.first_record, r.number, m.value, m.text,
        coalesce(m."min", m.value) AS least_value,
        coalesce(m."max", m.value) AS greatest_value,
        l.launches AS all_launches,
        CASE WHEN m.value IS NOT NULL THEN l.launches END AS n,
        l.duration_ns,
        CASE WHEN r.per_second THEN l.duration_ns ELSE below.value END AS denominator,
        above.value * r.scale AS numerator
    FROM measured AS m
    JOIN numbered_launches AS l USING (record)
    JOIN rules AS r ON r.metric = m.metric AND r.unit = coalesce(m.unit, '')
    LEFT JOIN parts AS above ON above.record = m.record AND above.metric = r.numerator
    LEFT JOIN parts AS below ON below.record = m.record AND below.metric = r.denominator
)

SELECT
    first_record, number,
    coalesce(sum(n), 0)::BIGINT AS valued,
    sum(if(text IS NULL, 0, all_launches))::BIGINT AS worded,
    count(value) AS figures,
    fsum(value * n) AS total,
    min(least_value) AS least_value,
    max(greatest_value) AS greatest_value,
    min(text) AS first_text,
    max(text) AS last_text,
    coalesce(sum(if(duration_ns IS NULL, 0, n)), 0)::BIGINT AS timed,
    fsum(value * duration_ns * n) AS by_duration,
    fsum(duration_ns * n) AS duration_ns,
    coalesce(sum(if(denominator IS NULL, 0, n)), 0)::BIGINT AS with_parts,
    -- A ratio and its denominator imply the numerator.
    fsum(coalesce(numerator, value * denominator) * n) AS numerator,
    fsum(denominator * n) AS denominator
FROM weighted
GROUP BY ALL
