package spill

import "hash/maphash"

const (
	// sampleRecords are grouped before judging whether that pays.
	sampleRecords = 32 << 10
	// Grouping goes on while at least one record in repeatShare finds its key in the table.
	// That is low, because a table that is still filling finds more keys later.
	repeatShare = 24
	// plainRecords are added without grouping before the next sample.
	plainRecords = 31 * sampleRecords
)

// A collector gathers records in an arena that it uses as a ring. When a generation reaches its
// threshold, it is spilled in the background while the next one fills the rest of the ring.
type collector struct {
	filler
	grouper   grouper
	threshold uint64
	// spill writes a full generation somewhere. Calls never overlap.
	spill func(*generation) error

	// Positions count bytes through every lap of the ring. lap is the position of offset 0.
	lap, genStart uint64
	// spilling is nil, or delivers the result of the spill of the cells from spillStart on.
	spilling   chan error
	spillStart uint64

	// The mode holds for modeLeft more records. newKeys counts the cells that they made.
	grouping          bool
	modeLeft, newKeys int
}

func newCollector(m memory, config Config, spill func(*generation) error) *collector {
	c := &collector{spill: spill, threshold: uint64(config.SpillAt * float64(len(m.arena)))}
	c.filler = filler{arena: m.arena, maxKeys: len(m.entries) / 2, partitionOf: config.Partition}
	c.grouper = grouper{filler: &c.filler, all: m.slots, seed: maphash.MakeSeed()}
	c.startGeneration(config.Partitions)
	return c
}

// add takes records up to the first that is too large for the arena, and returns their number.
// Each has repeats more copies, if repeats is not nil.
func (c *collector) add(data []byte, records []Record, repeats []uint32) (int, error) {
	for done := 0; done < len(records); {
		if c.modeLeft == 0 || repeats != nil && !c.grouping {
			c.chooseMode(repeats != nil)
		}
		taken, need := c.addInMode(data, records[done:min(done+c.modeLeft, len(records))], repeats)
		if done += taken; repeats != nil {
			repeats = repeats[taken:]
		}
		if int(need) > len(c.arena) {
			return done, nil
		}
		if need > 0 {
			if err := c.makeRoom(need); err != nil {
				return done, err
			}
		}
	}
	return len(records), nil
}

func (c *collector) addInMode(data []byte, records []Record, repeats []uint32) (taken int, need uint32) {
	before := c.gen.keys
	if c.grouping {
		taken, need = c.grouper.add(data, records, repeats)
	} else {
		taken, need = c.addPlain(data, records)
	}
	c.modeLeft -= taken
	c.newKeys += c.gen.keys - before
	return taken, need
}

func (c *collector) chooseMode(mustGroup bool) {
	switch {
	case !c.grouping:
		// The table must not lead to a list that is older than a plain cell of the same key.
		c.grouper.forget(firstSlots)
		c.grouping, c.modeLeft = true, sampleRecords
	case mustGroup || sampleRecords-c.newKeys >= sampleRecords/repeatShare:
		c.modeLeft = sampleRecords
	default:
		c.grouping, c.modeLeft = false, plainRecords
	}
	c.newKeys = 0
}

// makeRoom finds a place for a cell of need bytes, waiting for a spill if it has to.
func (c *collector) makeRoom(need uint32) error {
	size := uint64(len(c.arena))
	at := c.lap + uint64(c.next)
	if uint64(c.next)+uint64(need) > size {
		at = c.lap + size
	}
	end := at + uint64(need)
	if end-c.genStart > c.threshold || c.gen.keys == c.maxKeys {
		if err := c.rotate(); err != nil {
			return err
		}
	}
	if at == c.lap+size {
		c.endExtent()
		c.gen.extents = append(c.gen.extents, extent{})
		c.lap, c.next = at, 0
	}
	if c.gen.keys == 0 {
		c.genStart = at
	}

	limit := min(max(c.genStart+c.threshold, end), c.lap+size)
	if end > c.spillStart+size {
		if err := c.wait(); err != nil {
			return err
		}
	}
	if c.spilling != nil {
		limit = min(limit, c.spillStart+size)
	}
	c.limit = uint32(limit - c.lap)
	return nil
}

// rotate starts to spill the current generation, if it holds anything, once the last spill is over.
func (c *collector) rotate() error {
	if c.gen.keys == 0 {
		return nil
	}
	if err := c.wait(); err != nil {
		return err
	}
	full, result := c.current(), make(chan error, 1)
	c.spilling, c.spillStart = result, c.genStart
	go func() { result <- c.spill(full) }()
	c.startGeneration(len(full.partitionKeys))
	c.grouper.forget(len(c.grouper.table))
	return nil
}

// flush spills everything, and waits for that.
func (c *collector) flush() error {
	if err := c.rotate(); err != nil {
		return err
	}
	return c.wait()
}

func (c *collector) wait() error {
	if c.spilling == nil {
		return nil
	}
	err := <-c.spilling
	c.spilling = nil
	return err
}

// current returns the generation being filled, ready to be written.
func (c *collector) current() *generation {
	c.endExtent()
	return c.gen
}

func (c *collector) startGeneration(partitions int) {
	c.gen = &generation{extents: []extent{{start: c.next}}, partitionKeys: make([]uint32, partitions)}
	c.genStart, c.limit = c.lap+uint64(c.next), c.next
}

func (c *collector) endExtent() { c.gen.extents[len(c.gen.extents)-1].end = c.next }
