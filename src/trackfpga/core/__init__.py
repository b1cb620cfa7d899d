"""What every layer uses: errors, files, limits, tables and graphs."""
