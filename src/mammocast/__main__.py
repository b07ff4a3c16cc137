"""`python -m mammocast`, which is how torchrun starts it."""

from mammocast.cli.main import main

main()
