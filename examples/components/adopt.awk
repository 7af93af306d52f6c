# Each node takes the least label that it has heard of.
BEGIN { FS = OFS = "\t" }
NR == 1 || $1 "" != node { node = $1 ""; print node, $2; changed += $3 != "own" }
END { print "reporter:counter:components,changed," changed + 0 > "/dev/stderr" }
