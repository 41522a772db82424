from regx.cli import main

main()
