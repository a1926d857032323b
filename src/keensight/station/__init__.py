"""The ground station: one web page for reviewing a search, live or afterwards."""
