from seqclock.cli.main import main

main()
