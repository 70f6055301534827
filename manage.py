"""Commonground's commands, for an environment that already has the dependencies."""

from commonground.cli import main

if __name__ == "__main__":
    main()
