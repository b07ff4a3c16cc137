"""Reading users' tables as typed columns, checking their ids, and joining them."""
