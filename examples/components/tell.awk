# A node's label comes first, then its neighbours. Each of them is told the label, and so is the node.
BEGIN { FS = OFS = "\t" }
NR == 1 || $1 "" != node { node = $1 ""; label = $2; print node, label, "own"; next }
{ print $2, label, "told" }
