import sys

from hierax.cli import main

sys.exit(main())
