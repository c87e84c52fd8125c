"""The writes that make Label Studio match a decision."""
