"""``python -m imbauto``, which is the same as the ``imbauto`` command."""

from imbauto.cli.app import main

if __name__ == "__main__":
    main()
