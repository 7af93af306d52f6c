# Gives each line a key that differs from one attempt to the next.
BEGIN { srand(ENVIRON["SLUICE_ATTEMPT"] + 0) }
{ print int(rand() * 1000) "\t" $0 }
