from label_studio_quorum.cli import main

main()
