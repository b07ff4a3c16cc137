"""What a manuscript needs besides the results: the cohort, its flow chart, and the TRIPOD+AI checklist."""
