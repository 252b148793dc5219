from spirkit.cli import main

main(prog_name="spirkit")
