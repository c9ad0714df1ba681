from handrail_server.cli.main import main

main()
