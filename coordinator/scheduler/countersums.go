package scheduler

import (
	"slices"

	"sluice/internal/counter"
)

// counterSums adds up the counters of a stage's winning attempts, and can subtract an attempt's again. Each key is stored
// once, however many tasks report it.
type counterSums struct {
	sums map[string]*counterSum
	// users is the number of counters that users' commands reported, as opposed to the engine's own.
	users int
}

type counterSum struct {
	key        string
	total      int64
	reporters  int
	overflowed bool
}

// A contribution is what one attempt added to one sum.
type contribution struct {
	sum *counterSum
	n   int64
}

func (c *counterSums) add(counters counter.Set) []contribution {
	if c.sums == nil {
		c.sums = map[string]*counterSum{}
	}
	parts := make([]contribution, 0, len(counters))
	for key, n := range counters {
		s := c.sums[key]
		if s == nil {
			s = &counterSum{key: key}
			c.sums[key] = s
			c.countUser(key, 1)
		}
		s.overflowed = s.overflowed || counter.Overflows(s.total, n)
		s.total += n
		s.reporters++
		parts = append(parts, contribution{s, n})
	}
	return parts
}

func (c *counterSums) remove(parts []contribution) {
	for _, part := range parts {
		part.sum.total -= part.n
		part.sum.reporters--
		if part.sum.reporters == 0 {
			delete(c.sums, part.sum.key)
			c.countUser(part.sum.key, -1)
		}
	}
}

func valueOf(parts []contribution, key string) int64 {
	if at := slices.IndexFunc(parts, func(part contribution) bool { return part.sum.key == key }); at >= 0 {
		return parts[at].n
	}
	return 0
}

// countersOf rebuilds the set that was passed to add.
func countersOf(parts []contribution) counter.Set {
	counters := make(counter.Set, len(parts))
	for _, part := range parts {
		counters[part.sum.key] = part.n
	}
	return counters
}

func (c *counterSums) countUser(key string, change int) {
	if _, _, user := counter.SplitUserKey(key); user {
		c.users += change
	}
}

func (c *counterSums) total(key string) int64 {
	if s := c.sums[key]; s != nil {
		return s.total
	}
	return 0
}

func (c *counterSums) totals() counter.Set {
	totals := make(counter.Set, len(c.sums))
	for key, s := range c.sums {
		totals[key] = s.total
	}
	return totals
}
