from evalmill_cli.main import main

main()
