-- reads: line_sums, sources
-- parameters: by_source
WITH summed AS (
    SELECT
        CASE WHEN $by_source THEN source_index END AS source_index,
        name, process, device, launch, file, line, address, metric,
        min(code) AS code,
        fsum(value) AS value,
        max(instructions) AS instructions,
        nullif(regexp_extract(metric, '^smsp__pcsamp_warps_issue_stalled_(\w+)$', 1), '') AS state
    FROM line_sums
    WHERE NOT ends_with(metric, '_not_issued')
    GROUP BY ALL
),

lines AS (
    SELECT
        source_index, name, process, device, launch, file, line, address,
        min(code) AS code,
        nullif(max(instructions), 0) AS instructions,
        coalesce(
            sum(value) FILTER (metric = 'smsp__pcsamp_sample_count'),
            sum(value) FILTER (state IS NOT NULL)
        ) AS samples,
        sum(value) FILTER (metric = 'inst_executed') AS executed,
        sum(value) FILTER (metric = 'thread_inst_executed') AS thread_executed,
        first(state ORDER BY value DESC, state)
            FILTER (state <> 'selected' AND value > 0) AS top_stall,
        coalesce(
            sum(value) FILTER (metric = 'derived__memory_l2_theoretical_sectors_global_excessive'),
            sum(value) FILTER (metric = 'memory_l2_theoretical_sectors_global')
            - sum(value) FILTER (metric = 'memory_l2_theoretical_sectors_global_ideal')
        ) AS excess_sectors,
        coalesce(
            sum(value) FILTER (metric = 'derived__memory_l1_wavefronts_shared_excessive'),
            sum(value) FILTER (metric = 'memory_l1_wavefronts_shared')
            - sum(value) FILTER (metric = 'memory_l1_wavefronts_shared_ideal')
        ) AS excess_wavefronts
    FROM summed
    GROUP BY ALL
)

SELECT
    source, process, device, launch, name, file, line, address, code, instructions,
    samples::BIGINT AS samples,
    100 * samples / nullif(sum(samples) OVER kernel, 0) AS pct_of_samples,
    top_stall,
    executed::BIGINT AS instructions_executed,
    thread_executed / nullif(executed, 0) AS active_threads_per_warp,
    excess_sectors::BIGINT AS excess_sectors,
    excess_wavefronts::BIGINT AS excess_wavefronts
FROM lines
LEFT JOIN sources USING (source_index)
WINDOW kernel AS (PARTITION BY source_index, name, process, device, launch)
ORDER BY
    source_index, process, device, launch, samples DESC NULLS LAST, executed DESC NULLS LAST,
    name, file, line, address
