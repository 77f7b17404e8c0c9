-- A range's name as it was recorded.
CREATE MACRO raw_name(pattern, counter_1, counter_2) AS CASE
    WHEN counter_1 IS NULL THEN pattern
    ELSE replace(replace(pattern, '{1}', counter_1::VARCHAR), '{2}', coalesce(counter_2::VARCHAR, ''))
END;

-- A range's name without its counters, whether they were lifted out or not.
CREATE MACRO plain_name(pattern) AS
    regexp_replace(regexp_replace(pattern, ', (op_id|seq) = (\d+|\{[12]\})', '', 'g'), '(.)#\d+$', '\1');

CREATE MACRO triple(x, y, z) AS x || 'x' || y || 'x' || z;
