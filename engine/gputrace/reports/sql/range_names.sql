SELECT CASE
    WHEN $raw THEN raw_name(name, counter_1, counter_2)
    -- A name's only number goes if it comes last; any others become stars.
    WHEN $merge_numbered THEN regexp_replace(
        regexp_replace(plain_name(name), '^((?:\D|\B\d)*[^\d _#:=./-])[ _#:=./-]*\d+$', '\1'),
        '([ _#:=./(\[-])\d+\b', '\1*', 'g'
    )
    ELSE plain_name(name)
END AS name
FROM patterns
