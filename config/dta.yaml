# The offline camouflage node: keensight run dta --source BAG --out DIR
/**/dta:
  ros__parameters:
    method: auto
