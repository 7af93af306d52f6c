# Sends each value to two keys that depend on it, so that an error in one round spoils the next.
{ print "k" $NF % 97 "\t" $NF; print "k" $NF % 89 "\t" $NF + 1 }
