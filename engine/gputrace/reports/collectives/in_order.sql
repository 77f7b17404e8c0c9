-- reads: communication_ops, ranks_present, described
-- parameters: one_way_kinds, pairs_messages, uneven_kinds
-- The ops by rank and end. Only those with one `key` can be matched; see alignment.py.
WITH numbered AS (
    SELECT
        o.*, number AS rank_number,
        if($pairs_messages, CASE kind WHEN 'send' THEN 1 WHEN 'recv' THEN -1 ELSE 0 END, 0) AS side,
        "group" IS NOT NULL AND side = 0 AS has_group
    FROM described(communication_ops) AS o
    JOIN ranks_present AS r ON (r.source_index, r.process, r.device) IS NOT DISTINCT FROM (o.source_index, o.process, o.device)
)
SELECT
    *,
    (side != 0 OR NOT coalesce(list_contains($one_way_kinds, kind), false)) AND coalesce(group_size, 2) > 1 AS holds_all,
    (hash(kernel, "group", group_ranks) >> 33)::INTEGER AS key,
    if(has_group, 0, hash(stream) >> 33)::INTEGER AS lane,
    CASE
        WHEN side != 0 THEN 0
        WHEN sequence IS NOT NULL AND kind IS DISTINCT FROM 'send_recv' THEN hash(sequence) >> 33
        WHEN in_bytes IS NOT NULL AND NOT list_contains($uneven_kinds, kind) THEN hash(kind, in_bytes) >> 33
        ELSE 0
    END::INTEGER AS signature
FROM numbered
ORDER BY rank_number, start_ns + duration_ns, op_id
