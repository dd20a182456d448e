from spangate_cli import main

main(prog_name="spangate")
