"""Print each left row with each right row of its key. Those come just before it. An empty key matches nothing."""

import recipe

BLANK = ["" for _ in recipe.names("right_columns")]
WITHOUT_MATCH = [BLANK] if recipe.choice("how", "left", "inner") == "left" else []


def join() -> None:
    matched = unmatched = 0
    for (key,), rows in recipe.groups():
        matches: list[recipe.Row] = []
        for table, *fields in rows:
            if table == "left":
                matched, unmatched = matched + bool(matches), unmatched + (not matches)
                for match in matches or WITHOUT_MATCH:
                    recipe.emit(key, *fields, *match)
            elif key:
                matches.append(fields)
    recipe.report("join", "matched", matched)
    recipe.report("join", "unmatched", unmatched)


recipe.run(join)
