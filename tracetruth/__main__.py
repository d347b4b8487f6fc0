from tracetruth.cli.app import main

main()
