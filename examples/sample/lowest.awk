# Keeps the first SIZE lines of each group.
BEGIN { FS = "\t" }
NR == 1 || $1 "" != group { group = $1 ""; kept = 0 }
kept++ < ENVIRON["SIZE"] + 0
