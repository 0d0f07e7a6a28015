"""The results table: `plan` says what to measure, `records` keeps it, `page` writes it up."""
