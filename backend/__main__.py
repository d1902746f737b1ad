from motionfill.cli import main

main()
