from metalica_grid.cli.commands import main

if __name__ == "__main__":
    main()
