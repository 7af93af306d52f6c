package spill

import "errors"

// A loserTree merges segments, and yields their groups ordered by key and then by origin.
//
// It is a tournament among the readers' current groups. With n readers, reader i is leaf n+i, and the parent of node k
// is k/2. Each inner node stores the loser of its match. For the keys d, a, c, b, node 2 stores d, node 3 stores c,
// node 1 stores b, and a wins. When a's reader advances, its next key only replays the matches against d and b.
//
// Invariant: a loser's offset-value code is relative to the key that beat it. All losers on the winner's path were
// beaten by the winner, which is also the base of its reader's next key, so their codes can be compared directly.
type loserTree struct {
	readers  []runReader
	losers   []player
	winner   player
	savedKey []byte
}

type player struct {
	code   offsetValueCode
	reader int
}

// openTree opens segments, which must not be empty, and takes their buffers from arena as far as it reaches. The caller
// must close the tree even after an error.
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

func (t *loserTree) done() bool { return t.winner.code == exhausted }

// top returns the smallest remaining group.
func (t *loserTree) top() *group { return &t.readers[t.winner.reader].group }

// repeatsKey reports whether the top group has the same key as the previous one.
func (t *loserTree) repeatsKey() bool { return t.winner.code.equalsBase() }

func (t *loserTree) advance() (err error) {
	losers, winner := t.losers, t.winner
	if winner.code, err = t.readers[winner.reader].next(&t.savedKey); err != nil {
		return err
	}
	for node := (len(losers) + winner.reader) >> 1; node > 0; node >>= 1 {
		rival := losers[node]
		if rival.code == winner.code {
			winner, losers[node] = t.breakTie(winner, rival)
			continue
		}
		// The outcome is unpredictable, so swap with arithmetic instead of a branch.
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

// breakTie compares the full keys of two players with equal codes, and recodes the loser relative to the winner.
func (t *loserTree) breakTie(winner, loser player) (player, player) {
	if winner.code == exhausted {
		return winner, loser
	}
	a, b := &t.readers[winner.reader].group, &t.readers[loser.reader].group
	sharedBytes := winner.code.sharedBytes()
	shared := sharedBytes + commonPrefix(a.key()[sharedBytes:], b.key()[sharedBytes:])
	if b.rankAt(shared) < a.rankAt(shared) {
		winner, loser, a, b = loser, winner, b, a
	}
	loser.code = codeAfter(a.key(), b, shared)
	return winner, loser
}

// rankAt returns a number that orders groups whose keys are equal up to the given offset. It is the key's byte at that
// offset or, if the key ends there, a negative number that grows with the group's origin (its map's number).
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
		if file := t.readers[i].file; file != nil {
			err = errors.Join(err, file.Close())
		}
	}
	return err
}
