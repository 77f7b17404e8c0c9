"""What every layer shares: tables, columns, notes, options, results, units and conventions."""
