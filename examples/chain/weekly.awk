# Adds up each user's sessions, clicks and seconds.
BEGIN { FS = OFS = "\t" }
function finish() { if (sessions) print user, sessions, clicks, seconds }
$1 != user { finish(); user = $1; sessions = clicks = seconds = 0 }
{ sessions++; clicks += $2; seconds += $3 }
END { finish() }
