"""The method without Label Studio: on recorded votes, or with a simulated team."""
