-- reads: host_causes
-- parameters: source_index, process, others
WITH times AS (
    SELECT *, source_index = $source_index AND process IS NOT DISTINCT FROM $process AS is_own
    FROM host_causes
    WHERE evidence <> 'none'
), extra AS (
    SELECT name, evidence, sum(if(is_own, idle_ns, -idle_ns / $others))::BIGINT AS idle_ns
    FROM times
    GROUP BY ALL
)
FROM extra WHERE idle_ns > 0 ORDER BY idle_ns DESC, name, evidence
