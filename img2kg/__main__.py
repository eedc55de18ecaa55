from img2kg.cli import main

main(prog_name="img2kg")
