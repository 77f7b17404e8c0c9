-- reads: members
SELECT source_index, process, device, start_ns, members, is_late::BIGINT AS is_late
FROM members
WHERE selected AND collective IS NOT NULL
ORDER BY start_ns, op_id
