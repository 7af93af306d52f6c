package spill

import (
	"bytes"
	"errors"
)

// A loserTree yields the groups of several segments in order of key, then origin.
//
// It is a knock-out tournament among the readers' current groups. Reader i is leaf len+i, node n
// has the parent n/2, and each inner node remembers who lost there. When the winner moves on, only
// the matches on its path to the root are played again: one comparison a level.
type loserTree struct {
	readers []runReader
	losers  []int32
	winner  int32
}

// openTree opens segments, none of them empty, with buffers cut from arena while it lasts. The
// caller closes the tree even after an error.
func openTree(segments []Segment, arena []byte) (*loserTree, error) {
	t := &loserTree{readers: make([]runReader, len(segments)), losers: make([]int32, len(segments))}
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
func (t *loserTree) play(node int) int32 {
	if node >= len(t.readers) {
		return int32(node - len(t.readers))
	}
	winner, loser := t.play(2*node), t.play(2*node+1)
	if precedes(&t.readers[loser], &t.readers[winner]) {
		winner, loser = loser, winner
	}
	t.losers[node] = loser
	return winner
}

// first returns the reader with the first group. It is done once all are.
func (t *loserTree) first() *runReader { return &t.readers[t.winner] }

// advance moves past the first group.
func (t *loserTree) advance() error {
	readers, losers, winner := t.readers, t.losers, t.winner
	if err := readers[winner].next(); err != nil {
		return err
	}
	high := readers[winner].high
	for node := (len(readers) + int(winner)) >> 1; node > 0; node >>= 1 {
		rival := losers[node]
		rivalHigh := readers[rival].high
		// The outcome is a coin toss, so the swap is done by arithmetic rather than by a branch.
		var swap int32
		if rivalHigh < high {
			swap = -1
		}
		if rivalHigh == high && precedes(&readers[rival], &readers[winner]) {
			swap = -1
		}
		swap &= rival ^ winner
		losers[node], winner, high = rival^swap, winner^swap, min(high, rivalHigh)
	}
	t.winner = winner
	return nil
}

func precedes(a, b *runReader) bool {
	switch {
	case a.high != b.high:
		return a.high < b.high
	case a.low != b.low:
		return a.low < b.low
	case a.done || b.done:
		return !a.done
	}
	if order := bytes.Compare(a.key(), b.key()); order != 0 {
		return order < 0
	}
	return a.origin < b.origin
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
