from hinting.cli import main

main()
