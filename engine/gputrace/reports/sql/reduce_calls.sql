SELECT by_process, name, histogram
FROM (
    SELECT by_process, name_id, list({value: duration_ns, n: n}) AS histogram
    FROM (
        SELECT if($by_process, process, NULL) AS by_process, name_id, duration_ns, count(*) AS n
        FROM selected_calls
        GROUP BY ALL
    )
    GROUP BY ALL
)
JOIN stored_names USING (name_id)
