-- reads: partial_figures, sources
-- parameters: by_source, by_process, by_device, by_launch
-- One row per kernel. Of the ways to get a figure, the one that covers most launches is taken.
WITH summed AS (
    SELECT
        CASE WHEN $by_source THEN source_index END AS source_index,
        CASE WHEN $by_process THEN process END AS process,
        CASE WHEN $by_device THEN device END AS device,
        CASE WHEN $by_launch THEN launch END AS launch,
        name, figure, choice,
        sum(launches)::BIGINT AS launches,
        fsum(numerator) AS numerator,
        fsum(denominator) AS denominator
    FROM partial_figures
    GROUP BY ALL
),

chosen AS (
    SELECT
        source_index, process, device, launch, name, figure,
        max(launches) AS launches,
        arg_max_null(
            CASE WHEN denominator IS NULL THEN numerator ELSE numerator / denominator END,
            (launches, -choice)
        ) AS value
    FROM summed
    WHERE denominator IS DISTINCT FROM 0
    GROUP BY ALL
),

gathered AS (
    SELECT
        source_index, process, device, launch, name,
        list(figure) AS figures,
        list(value) AS "values",
        min(launches) < max(launches) AS uneven,
        any_value(value) FILTER (figure = 'duration_ns') AS duration_ns
    FROM chosen
    GROUP BY ALL
)

SELECT source, process, device, launch, name, figures, "values", uneven
FROM gathered
LEFT JOIN sources USING (source_index)
ORDER BY source_index, process, device, launch, duration_ns DESC NULLS LAST, name
