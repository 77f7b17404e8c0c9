-- reads: partial_figures, sources
-- parameters: by_source
-- One row per kernel. Of the ways to get a figure, the one that covers most launches is taken.
WITH summed AS (
    SELECT
        CASE WHEN $by_source THEN source_index END AS source_index,
        name, process, device, launch, figure, choice,
        sum(launches)::BIGINT AS launches,
        fsum(numerator) AS numerator,
        fsum(denominator) AS denominator
    FROM partial_figures
    GROUP BY ALL
),

chosen AS (
    SELECT
        *,
        CASE WHEN denominator IS NULL THEN numerator ELSE numerator / denominator END AS value
    FROM summed
    WHERE denominator IS DISTINCT FROM 0
    QUALIFY 1 = row_number() OVER (
        PARTITION BY source_index, name, process, device, launch, figure
        ORDER BY launches DESC, choice
    )
),

gathered AS (
    SELECT
        source_index, process, device, launch, name,
        list(figure ORDER BY figure) AS figures,
        list(value ORDER BY figure) AS "values",
        min(launches) < max(launches) AS uneven,
        any_value(value) FILTER (figure = 'duration_ns') AS duration_ns
    FROM chosen
    GROUP BY ALL
)

SELECT source, process, device, launch, name, figures, "values", uneven
FROM gathered
LEFT JOIN sources USING (source_index)
ORDER BY source_index, process, device, launch, duration_ns DESC NULLS LAST, name
