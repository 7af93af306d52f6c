package spill

import (
	"errors"
	"math/bits"
)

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
	groups   [64]group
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
		key, _ := t.readers[reader].currentKey()
		return player{codeAt(key, 0), reader}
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

// each calls use with all groups in order, a few at a time, until it fails. The groups are valid only during the call.
func (t *loserTree) each(use func([]group) error) error {
	losers, winner, n := t.losers, t.winner, uint(0)
	for winner.code != exhausted {
		r := &t.readers[winner.reader]
		next, g := r.group(), &t.groups[n%uint(len(t.groups))]
		g.data, g.groupHeader = r.block[next.start:next.start+next.size], next.groupHeader
		g.repeatsKey = winner.code.equalsBase()
		n, r.current = n+1, r.current+1

		if n == uint(len(t.groups)) || r.current == r.count && r.at == len(r.block) { // The next block will replace this one.
			if err := use(t.groups[:n]); err != nil {
				return err
			}
			n = 0
		}
		if r.current == r.count {
			if err := r.decodeMore(&t.savedKey); err != nil {
				return err
			}
		}

		winner.code = r.group().code
		for node := uint(len(losers)+winner.reader) >> 1; node > 0; node >>= 1 {
			rival := losers[node]
			if rival.code == winner.code {
				winner, losers[node] = t.breakTie(winner, rival)
				continue
			}
			// The outcome is unpredictable, so swap with arithmetic instead of a branch.
			_, beaten := bits.Sub64(uint64(rival.code), uint64(winner.code), 0)
			swap := -int(beaten) & (rival.reader ^ winner.reader)
			losers[node] = player{max(rival.code, winner.code), rival.reader ^ swap}
			winner = player{min(rival.code, winner.code), winner.reader ^ swap}
		}
	}
	return nil
}

// breakTie compares the full keys of two players with equal codes, and recodes the loser relative to the winner.
func (t *loserTree) breakTie(winner, loser player) (player, player) {
	if winner.code == exhausted {
		return winner, loser
	}
	a, aOrigin := t.readers[winner.reader].currentKey()
	b, bOrigin := t.readers[loser.reader].currentKey()
	sharedBytes := winner.code.sharedBytes()
	shared := sharedBytes + commonPrefix(a[sharedBytes:], b[sharedBytes:])
	if rankAt(b, bOrigin, shared) < rankAt(a, aOrigin, shared) {
		winner, loser, a, b, bOrigin = loser, winner, b, a, aOrigin
	}
	loser.code = codeAfter(a, b, bOrigin, shared)
	return winner, loser
}

// rankAt returns a number that orders groups whose keys are equal up to the given offset. It is the key's byte at that
// offset or, if the key ends there, a negative number that grows with the group's origin (its map's number).
func rankAt(key []byte, origin int32, at int) int64 {
	if at == len(key) {
		return int64(origin) - 1<<32
	}
	return int64(key[at])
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
