-- reads: step_work
-- parameters: least_steps, least_ratio
WITH steps AS (
    SELECT source_index, process, name, sum(compute_ns)::BIGINT AS compute_ns
    FROM step_work
    GROUP BY ALL
    HAVING sum(compute_ns) > 0
),
processes AS (
    SELECT
        source_index, process, count(*) AS steps,
        list({'name': name, 'ns': compute_ns} ORDER BY compute_ns DESC, name) AS longest_first
    FROM steps
    GROUP BY ALL
)
SELECT
    source_index, process, steps,
    longest_first[1].name AS name, longest_first[1].ns AS compute_ns,
    longest_first[steps // 2 + 1].name AS usual_name, longest_first[steps // 2 + 1].ns AS usual_ns,
    compute_ns - usual_ns AS extra_ns
FROM processes
WHERE steps >= $least_steps AND compute_ns >= $least_ratio * longest_first[2].ns
ORDER BY extra_ns DESC, source_index, process
