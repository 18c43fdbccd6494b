from longcast.cli.app import main

main()
