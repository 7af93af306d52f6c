"""Print each row with the small table's fields for its key, or with empty fields. An empty key matches nothing."""

import recipe


def read_table() -> dict[str, recipe.Row]:
    table: dict[str, recipe.Row] = {}
    for key, *fields in recipe.side("table"):
        if key in table:
            recipe.fail(f'the table has different rows for the key "{key}"; to keep them all, use the example join')
        if key:
            table[key] = fields
    return table


def look_up() -> None:
    table, blank = read_table(), ["" for _ in recipe.names("table_columns")]
    matched = unmatched = 0
    for row in recipe.rows():
        matched, unmatched = matched + (row[0] in table), unmatched + (row[0] not in table)
        recipe.emit(*row, *table.get(row[0], blank))
    recipe.report("lookup", "matched", matched)
    recipe.report("lookup", "unmatched", unmatched)


recipe.run(look_up)
