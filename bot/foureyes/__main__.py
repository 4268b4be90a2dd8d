from foureyes.cli import main

main(prog_name="foureyes")
