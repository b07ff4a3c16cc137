"""Public data sets, each read from the form in which its publisher gives it out."""
