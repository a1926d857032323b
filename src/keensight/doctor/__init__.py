"""`keensight doctor`: what is installed, what will be slow or silent, and the remedy."""
