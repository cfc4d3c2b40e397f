from stream_nb.cli.main import main

main()
