package spill

import "encoding/binary"

const (
	// shortRecord bytes fit in two words, beside their length and that of their key.
	shortRecord = 15
	// notShort stands for any longer record. No key is longer than its record, so none is cached as this.
	notShort = 1 << 4
	// cachedRecords fit in a core's own cache, which the grouper's table and cells do not.
	cachedRecords = 16 << 10
	// maxCredit is how many misses a record that keeps being hit can outlast.
	maxCredit = 8
	// batchLimit bounds the records that wait to be passed on.
	batchLimit = 2048
	// passedBytes is the longest record that is copied on its way through.
	passedBytes = 256
	// The cache is judged after every trialRecords. If it saved less than a third of them, the
	// next restRecords go round it.
	trialRecords = 64 << 10
	restRecords  = 63 * trialRecords
)

// A repeatCache counts the copies of frequent short records, and passes each on once with its
// count. All the records of a key meet in one place of the cache, so they leave it in order.
type repeatCache struct {
	places []cached
	pass   func(data []byte, records []Record, repeats []uint32) error

	// Records wait in out until there is a batch of them. Each has repeats more copies.
	out     Batch
	repeats []uint32
	// taken and passed count the records of this trial. resting ones go round the cache.
	taken, passed, resting int
	// touched keeps the loads that warm the cache from being optimised away.
	touched uint32
}

// A cached record is its bytes and, in the low byte of second, its key's length and its own.
type cached struct {
	first, second uint64
	copies        uint32
	keyHash       uint16
	credit        uint16
}

func (c *repeatCache) add(data []byte, records []Record) error {
	if c.resting > 0 {
		c.resting -= len(records)
		return c.pass(data, records, nil)
	}
	if c.places == nil {
		c.places = make([]cached, cachedRecords)
		clear(c.places) // Writing first spares each fresh page a second fault.
	}
	c.taken += len(records)
	for len(records) > 0 {
		n := c.absorb(data, records[:min(len(records), batchLimit)])
		if err := c.passOut(); err != nil {
			return err
		}
		if n == 0 { // The first is too long to copy, or too near the end of data.
			if err := c.passAlone(data, records[:1]); err != nil {
				return err
			}
			n = 1
		}
		records = records[n:]
	}
	if c.taken < trialRecords {
		return nil
	}
	pays := 3*c.passed < 2*c.taken
	if c.taken, c.passed = 0, 0; pays {
		return nil
	}
	c.resting = restRecords
	return c.flush()
}

// A probe is a record as the cache would hold it, if it is short, and the hash of its key.
type probe struct {
	first, second uint64
	hash          uint32
}

// absorb takes records up to the first that must pass alone.
func (c *repeatCache) absorb(data []byte, records []Record) (taken int) {
	var room [probeBatch]probe
	places := (*[cachedRecords]cached)(c.places)
	for taken < len(records) {
		batch := records[taken:min(taken+probeBatch, len(records))]
		probes := room[:makeProbes(&room, data, batch)]
		touched := c.touched
		for i := range probes {
			touched += places[probes[i].hash%cachedRecords].copies
		}
		c.touched = touched
		for i := range probes {
			p := &probes[i]
			if place := &places[p.hash%cachedRecords]; place.first == p.first && place.second == p.second && place.copies-1 < maxRepeats {
				place.copies++
				place.credit = min(place.credit+1, maxCredit)
			} else {
				c.miss(place, p, data, batch[i])
			}
		}
		if taken += len(probes); len(probes) < len(batch) {
			break
		}
	}
	return taken
}

func makeProbes(probes *[probeBatch]probe, data []byte, records []Record) int {
	data = data[:cap(data)]
	for i, r := range records {
		size, keyLen := uint(r.End-r.Key), uint(r.Value-r.Key)
		if size > passedBytes || int(r.Key)+16 > len(data) {
			return i
		}
		text := (*[16]byte)(data[r.Key:])
		first, second := binary.LittleEndian.Uint64(text[:]), binary.LittleEndian.Uint64(text[8:])
		p := &probes[i%probeBatch]
		p.hash = hashStart(first, second, keyLen)
		p.first, second = firstBytes(first, second, size)
		if p.second = second<<8 | uint64(keyLen<<4|size); size > shortRecord {
			p.second = notShort
		}
	}
	return len(records)
}

// miss gives a record the place, unless what is there has earned it, and passes the loser on.
func (c *repeatCache) miss(place *cached, p *probe, data []byte, r Record) {
	keyHash := uint16(p.hash >> 16)
	if place.keyHash != keyHash && (place.credit > 0 || p.second == notShort) {
		place.credit -= min(place.credit, 1)
	} else if c.evict(place); p.second != notShort {
		*place = cached{first: p.first, second: p.second, copies: 1, keyHash: keyHash}
		return
	}
	start := uint32(len(c.out.Data))
	c.out.Data = append(c.out.Data, data[r.Key:r.End]...)
	c.queue(start, r.Value-r.Key, r.End-r.Key, 0)
}

// firstBytes keeps the first n bytes of two little-endian words.
func firstBytes(first, second uint64, n uint) (uint64, uint64) {
	mask := &byteMasks[min(n, 16)]
	return first & mask[0], second & mask[1]
}

var byteMasks = func() (masks [17][2]uint64) {
	for n := range masks {
		masks[n] = [2]uint64{^(^uint64(0) << (8 * n)), ^uint64(0) >> (128 - 8*n)}
	}
	return masks
}()

// hashStart hashes up to 16 bytes of a key, given the words that start with it.
func hashStart(first, second uint64, keyLen uint) uint32 {
	return hashShort(firstBytes(first, second, keyLen))
}

func (c *repeatCache) evict(place *cached) {
	if place.copies > 0 {
		start := uint32(len(c.out.Data))
		c.out.Data = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(c.out.Data, place.first), place.second>>8)
		c.queue(start, uint32(place.second>>4&0xf), uint32(place.second&0xf), place.copies-1)
	}
	*place = cached{}
}

func (c *repeatCache) queue(start, keyLen, size, repeats uint32) {
	c.out.Records = append(c.out.Records, Record{start, start + keyLen, start + size})
	c.repeats = append(c.repeats, repeats)
}

// passAlone passes one record on, after any that the cache holds for its key.
func (c *repeatCache) passAlone(data []byte, record []Record) error {
	var start [16]byte
	keyLen := copy(start[:], data[record[0].Key:record[0].Value])
	c.evict(&c.places[hashStart(binary.LittleEndian.Uint64(start[:]), binary.LittleEndian.Uint64(start[8:]), uint(keyLen))%cachedRecords])
	if err := c.passOut(); err != nil {
		return err
	}
	c.passed++
	return c.pass(data, record, nil)
}

func (c *repeatCache) passOut() error {
	out, repeats := c.out, c.repeats
	c.out, c.repeats = Batch{out.Data[:0], out.Records[:0]}, repeats[:0]
	c.passed += len(repeats)
	return c.pass(out.Data, out.Records, repeats)
}

// flush passes on all that the cache holds.
func (c *repeatCache) flush() error {
	for i := range c.places {
		c.evict(&c.places[i])
	}
	err := c.passOut()
	c.passed = 0
	return err
}
