"""`python -m halolab`."""

from halolab.cli import main

main()
