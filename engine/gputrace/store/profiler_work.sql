-- reads: stored_profiler_work, stored_names, sources
SELECT start_ns, start_ns + duration_ns AS end_ns, name, duration_ns, source, process, thread
FROM stored_profiler_work
JOIN sources USING (source_index)
JOIN stored_names USING (source_index, name_id)
