"""`quorum doctor`: every link between Quorum and Label Studio, checked without changing anything."""
