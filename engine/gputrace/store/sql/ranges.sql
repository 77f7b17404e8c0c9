SELECT
    start_ns, start_ns + duration_ns AS end_ns, plain AS name, duration_ns, source, process, thread,
    coalesce(any_thread, false) AS any_thread, raw_name(name, counter_1, counter_2) AS raw_name
FROM stored_ranges
JOIN sources USING (source_index)
JOIN (SELECT *, plain_name(name) AS plain FROM stored_names) USING (source_index, name_id)
