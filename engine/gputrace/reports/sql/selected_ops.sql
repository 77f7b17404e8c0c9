-- The ops that the options select. A grouping that was not asked for is null.
SELECT
    if($by_process, process, NULL) AS by_process,
    if($by_device, device, NULL) AS by_device,
    if($by_stream, stream, NULL) AS by_stream,
    if($by_grid, triple(grid_x, grid_y, grid_z), NULL) AS by_grid,
    if($by_block, triple(block_x, block_y, block_z), NULL) AS by_block,
    if($by_launch, correlation, NULL) AS by_launch,
    if($by_region, region, NULL) AS by_region,
    if($by_path, path, NULL) AS by_path,
    coalesce(
        CASE $names WHEN 'base' THEN base_name_id WHEN 'mangled' THEN mangled_name_id END, name_id
    ) AS name_id,
    id, kind, direction, duration_ns, bytes, pageable,
    -- An op that only reaches into the window has a share of it, but is not counted.
    coalesce(counted, true) AS counted
FROM stored_ops
LEFT JOIN ops_in_window USING (id)
LEFT JOIN op_owners USING (id)
WHERE ($device IS NULL OR device = $device) AND (NOT $windowed OR counted IS NOT NULL)
