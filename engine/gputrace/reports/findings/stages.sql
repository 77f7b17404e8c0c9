-- reads: members, devices, sources
-- parameters: message_kinds
-- An exchange among more than two ranks is an all-to-all that has no name on record.
WITH ranks AS (
    SELECT
        source_index, process, device, rank_name, sum(duration_ns)::BIGINT AS communication_ns,
        coalesce(sum(duration_ns) FILTER (
            list_contains($message_kinds, kind) OR kind = 'send_recv' AND coalesce(members, 2) = 2
        ), 0)::BIGINT AS message_ns
    FROM members
    WHERE selected
    GROUP BY ALL
)
SELECT rank_name, communication_ns, message_ns, 1 - exposed_comm_ns / span_ns AS own_share
FROM ranks AS r
JOIN sources AS s USING (source_index)
JOIN devices AS d ON (d.source, d.process, d.device) IS NOT DISTINCT FROM (s.source, r.process, r.device)
WHERE span_ns > 0
ORDER BY own_share DESC, rank_name
