"""Reading the scores, findings and readings that are to be evaluated."""
