"""What readers share: bytes, text, lines, delimited tables and SQLite."""
