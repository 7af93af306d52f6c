# Gives each key with a count and a hash of its values, which changes if their order does.
function flush() { print key "\t" count "\t" hash; keys++ }
NR > 1 && $1 != key { flush(); count = hash = 0 }
{ key = $1; count++; hash = (hash * 31 + $NF) % 1000003 }
END { if (NR) flush(); print "reporter:counter:test,keys," keys + 0 >"/dev/stderr" }
