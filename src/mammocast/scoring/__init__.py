"""An exam's whole way: jobs, models, notes, the ledger and the output folder, on one machine or on Ray."""
