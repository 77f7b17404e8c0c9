-- reads: members, spans, exposure
WITH ranks AS (
    SELECT
        source_index, process, device, rank_name, clock_offset_ns,
        count(*) FILTER (selected) AS matched, count(*) FILTER (selected AND is_late) AS late,
        coalesce(sum(wait_ns) FILTER (selected), 0)::BIGINT AS wait_ns,
        coalesce(sum(caused_wait_ns) FILTER (selected), 0)::BIGINT AS caused_wait_ns,
        (sum(group_wait_ns) FILTER (selected))::BIGINT AS group_wait_ns,
        sum(group_wait_ns // members) FILTER (selected) AS even_wait_ns,
        sum(group_wait_ns::HUGEINT * group_wait_ns) FILTER (selected) AS squared_waits,
        sum((wait_ns - group_wait_ns // members)::HUGEINT * (wait_ns - group_wait_ns // members))
            FILTER (selected) AS squared_deviations,
        sum(caused_wait_ns // (members - 1)) FILTER (selected) AS delay_ns,
        max(caused_wait_ns) FILTER (selected) AS longest_caused_ns,
        arg_min(if(selected, caused_wait_ns, 0), (start_ns, op_id)) AS first_caused_ns,
        arg_min(if(selected, wait_ns, 0), (start_ns, op_id)) AS first_wait_ns,
        min(start_ns + duration_ns) AS first_end_ns, max(start_ns + duration_ns) AS last_end_ns,
        arg_max(start_ns + duration_ns - launch_ns, (start_ns + duration_ns, op_id))
            - arg_min(start_ns + duration_ns - launch_ns, (start_ns + duration_ns, op_id)) AS gained_lead_ns
    FROM members
    WHERE collective IS NOT NULL
    GROUP BY ALL
), lanes AS (
    SELECT source_index, process, device, sum(span_ns)::BIGINT AS span_ns FROM spans GROUP BY ALL
)
SELECT
    r.* REPLACE (
        even_wait_ns::DOUBLE AS even_wait_ns, squared_waits::DOUBLE AS squared_waits,
        squared_deviations::DOUBLE AS squared_deviations, delay_ns::DOUBLE AS delay_ns
    ),
    span_ns, coalesce(COLUMNS('^exposed_'), 0)
FROM ranks AS r
JOIN lanes AS l ON (l.source_index, l.process, l.device) IS NOT DISTINCT FROM (r.source_index, r.process, r.device)
LEFT JOIN exposure AS e ON (e.source_index, e.process, e.device) IS NOT DISTINCT FROM (r.source_index, r.process, r.device)
ORDER BY r.source_index, r.process, r.device
