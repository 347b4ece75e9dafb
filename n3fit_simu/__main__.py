import sys

from n3fit_simu.cli import main

if __name__ == "__main__":
    sys.exit(main())
