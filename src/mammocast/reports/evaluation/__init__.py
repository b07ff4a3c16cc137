"""An evaluation's report, tables and figures."""
