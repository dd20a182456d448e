from rich.console import Console
from rich.table import Table


def show(title, columns, rows):
    table = Table(*columns, title=title, title_justify="left", box=None)
    for row in rows:
        table.add_row(*(f"{cell:,.0f}" if isinstance(cell, int | float) else cell for cell in row))
    Console(width=160).print(table, "")
