"""What every layer needs: checks, errors, limits, records, files and progress."""
