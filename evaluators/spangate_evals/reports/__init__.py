"""Reports: the same findings for a terminal, a pull request, a CI server and a program."""
