"""Joint selection of rows and features by NSGA-II (Fernández, del Jesus and Herrera 2015)."""
