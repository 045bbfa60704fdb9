"""Tables and findings as pages and spreadsheets."""
