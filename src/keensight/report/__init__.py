"""Drawing, result folders and HTML reports."""
