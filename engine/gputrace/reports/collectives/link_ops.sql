-- reads: members
-- They are as `communication_ops` were.
SELECT
    source_index, source_index AS by_source, process, device, stream, op_id, launch_ns, start_ns, duration_ns,
    selected, is_owned, kernel, kind, "group", group_size, group_ranks, sequence, in_bytes, out_bytes
FROM members
