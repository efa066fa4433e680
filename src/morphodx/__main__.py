from morphodx.cli import main

main(prog_name="morphodx")
