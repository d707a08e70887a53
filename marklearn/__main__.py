from marklearn.cli import main

main()
