"""`python -m concrete_cli`."""

from concrete_cli.main import main

if __name__ == "__main__":
    main()
