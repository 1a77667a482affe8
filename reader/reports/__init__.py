"""The tables, plots and pages that the commands print and write."""
