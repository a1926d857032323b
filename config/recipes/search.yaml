# The `search` network, which verifies people. Its card is src/keensight/models/search.md.
# To teach it your own ground: keensight train LABELLED --preset search --ground EMPTY_PHOTOS --out DIR
search:
  model: search
  minutes: 20
