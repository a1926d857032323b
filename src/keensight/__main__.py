from keensight.cli import main

raise SystemExit(main())
