"""`python -m physfusion_ros` is the `physfusion` command."""

from physfusion_ros.cli.main import main

raise SystemExit(main())
