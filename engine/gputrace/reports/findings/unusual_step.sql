-- reads: step_times
WITH steps AS (
    SELECT source_index, process, name, sum(COLUMNS('_ns$'))::BIGINT
    FROM step_times
    GROUP BY ALL
    HAVING sum(compute_ns) > 0
),
processes AS (
    SELECT
        source_index, process, measure, count(*) AS steps,
        list({'name': name, 'ns': ns} ORDER BY ns DESC, name) AS longest_first
    FROM steps UNPIVOT (ns FOR measure IN (compute_ns, idle_host_ns))
    GROUP BY ALL
)
SELECT
    source_index, process, measure, steps,
    longest_first[1].name AS name, longest_first[1].ns AS ns, longest_first[2].ns AS next_ns,
    longest_first[steps // 2 + 1].name AS usual_name, longest_first[steps // 2 + 1].ns AS usual_ns,
    ns - usual_ns AS extra_ns
FROM processes
ORDER BY extra_ns DESC, source_index, process
