import sys

from ramcade.cli import main

sys.exit(main())
