from handrail_server.entry import main

main()
