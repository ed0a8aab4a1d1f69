from kistore.cli import main

main()
