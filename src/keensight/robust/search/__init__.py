"""Training the `search` network, which verifies people: `keensight train --preset search`."""
