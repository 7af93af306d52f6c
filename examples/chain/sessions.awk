# Prints the user, clicks and seconds of each session. Clicks arrive by user, then time, and half an hour's pause ends a session.
BEGIN { FS = OFS = "\t" }
function finish() { if (clicks) print user, clicks, last - first }
$1 != user || $2 - last > 1800 { finish(); user = $1; first = $2; clicks = 0 }
{ last = $2; clicks++ }
END { finish() }
