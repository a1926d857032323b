"""What aircraft write into their photos and videos."""
