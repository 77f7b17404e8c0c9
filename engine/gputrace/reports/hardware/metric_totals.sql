-- reads: numbered_sums
-- Over the sources that share a kernel.
SELECT
    by_source, process, device, launch, name_number, kind_number,
    sum(valued)::BIGINT AS valued,
    sum(worded)::BIGINT AS worded,
    sum(figures)::BIGINT AS figures,
    fsum(total) AS total,
    min(least_value) AS least_value,
    max(greatest_value) AS greatest_value,
    min(first_text) AS first_text,
    max(last_text) AS last_text,
    sum(timed)::BIGINT AS timed,
    fsum(by_duration) AS by_duration,
    fsum(duration_ns) AS duration_ns,
    sum(with_parts)::BIGINT AS with_parts,
    fsum(numerator) AS numerator,
    fsum(denominator) AS denominator
FROM numbered_sums
GROUP BY ALL
