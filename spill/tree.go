package spill

import "errors"

// A loserTree yields the groups of several segments in order of key, then origin.
//
// It is a knock-out tournament among the readers' current groups. Reader i is leaf len+i, node n
// has the parent n/2, and each inner node remembers who lost there. When the winner moves on, only
// the matches on its path to the root are played again: one comparison a level. A loser's code has
// for its base the key that beat it, so all on that path have the same base as the newcomer.
type loserTree struct {
	readers []runReader
	losers  []player
	winner  player
	aside   []byte
}

type player struct {
	code   code
	reader int
}

// openTree opens segments, none of them empty, with buffers cut from arena while it lasts. The
// caller closes the tree even after an error.
func openTree(segments []Segment, arena []byte) (*loserTree, error) {
	t := &loserTree{readers: make([]runReader, len(segments)), losers: make([]player, len(segments))}
	for i, segment := range segments {
		var buf []byte
		if size := readerBytes(segment); size <= len(arena) {
			buf, arena = arena[:size:size], arena[size:]
		} else {
			buf = make([]byte, size)
		}
		if err := t.readers[i].open(segment, buf); err != nil {
			return t, err
		}
	}
	t.winner = t.play(1)
	return t, nil
}

// play fills in the matches below node, and returns their winner.
func (t *loserTree) play(node int) player {
	if reader := node - len(t.readers); reader >= 0 {
		return player{codeAt(t.readers[reader].key(), 0), reader}
	}
	winner, loser := t.play(2*node), t.play(2*node+1)
	if winner.code == loser.code {
		winner, loser = t.breakTie(winner, loser)
	} else if loser.code < winner.code {
		winner, loser = loser, winner
	}
	t.losers[node] = loser
	return winner
}

// done reports whether every group has been passed.
func (t *loserTree) done() bool { return t.winner.code == exhausted }

// first returns the first group.
func (t *loserTree) first() *group { return &t.readers[t.winner.reader].group }

// repeatsKey reports whether the first group has the key of the one that was passed last.
func (t *loserTree) repeatsKey() bool { return t.winner.code.repeatsBase() }

// advance moves past the first group.
func (t *loserTree) advance() (err error) {
	losers, winner := t.losers, t.winner
	if winner.code, err = t.readers[winner.reader].next(&t.aside); err != nil {
		return err
	}
	for node := (len(losers) + winner.reader) >> 1; node > 0; node >>= 1 {
		rival := losers[node]
		if rival.code == winner.code {
			winner, losers[node] = t.breakTie(winner, rival)
			continue
		}
		// The outcome is a coin toss, so the swap is done by arithmetic rather than by a branch.
		swap := 0
		if rival.code < winner.code {
			swap = -1
		}
		swap &= rival.reader ^ winner.reader
		losers[node] = player{max(rival.code, winner.code), rival.reader ^ swap}
		winner = player{min(rival.code, winner.code), winner.reader ^ swap}
	}
	t.winner = winner
	return nil
}

// breakTie compares the keys of two players with the same code, and gives the loser its new one.
func (t *loserTree) breakTie(winner, loser player) (player, player) {
	if winner.code == exhausted {
		return winner, loser
	}
	a, b := &t.readers[winner.reader].group, &t.readers[loser.reader].group
	agreed := winner.code.agreed()
	shared := agreed + commonPrefix(a.key()[agreed:], b.key()[agreed:])
	if b.rankAt(shared) < a.rankAt(shared) {
		winner, loser, a, b = loser, winner, b, a
	}
	loser.code = codeAfter(a.key(), b, shared)
	return winner, loser
}

// rankAt orders groups whose keys are equal before an offset, and differ or end there.
func (g *group) rankAt(at int) int64 {
	if at == g.keyLen {
		return int64(g.origin) - 1<<32
	}
	return int64(g.data[at])
}

func (t *loserTree) progress() (done, total int64) {
	for i := range t.readers {
		done += t.readers[i].consumed
		total += t.readers[i].segment.Size
	}
	return done, total
}

func (t *loserTree) close() error {
	var err error
	for i := range t.readers {
		err = errors.Join(err, t.readers[i].close())
	}
	return err
}
