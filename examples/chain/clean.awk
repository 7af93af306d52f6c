# Turns each "HH:MM:SS user page" into the user, the second of the day and the page. Counts the other lines.
NF == 3 && $1 ~ /^[0-9][0-9]:[0-9][0-9]:[0-9][0-9]$/ {
    split($1, clock, ":")
    print $2 "\t" (clock[1] * 3600 + clock[2] * 60 + clock[3]) "\t" $3
    next
}
{ print "reporter:counter:clicks,bad,1" > "/dev/stderr" }
