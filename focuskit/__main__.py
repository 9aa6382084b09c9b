from focuskit.cli import main

main()
