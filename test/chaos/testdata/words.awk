# Gives each word with the number of its line.
{ for (i = 2; i <= NF; i++) print $i "\t" $1 }
END { print "reporter:counter:test,lines," NR >"/dev/stderr" }
