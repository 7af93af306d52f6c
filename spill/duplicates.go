package spill

import (
	"encoding/binary"

	"sluice/spill/internal/prefetch"
)

const (
	// shortRecord is the longest record that fits in two words along with its length and its key's length.
	shortRecord = 15
	// notShort is the length byte (see cachedRecord) of a record that is too long to cache. It claims a key that is
	// longer than its record, so it never equals the length byte of a cached record.
	notShort = 1 << 4
	// The cache starts with as many slots as fit in a core's L2 cache. If it is worthwhile but still misses one record in
	// minMissRatio, it grows to all its room.
	firstCachedRecords, maxCachedRecords = 16 << 10, 1 << 20
	minMissRatio                         = 16
	cachedRecordBytes                    = 24
	// maxCredit is how many collisions a frequently hit record survives before it is evicted.
	maxCredit = 8
	// batchLimit bounds the records that are queued for output.
	batchLimit = 2048
	// probeBatch is how many records are packed and hashed before they are looked up.
	probeBatch = 512
	// maxQueuedBytes is the longest record that is copied into the output queue.
	maxQueuedBytes = 256
	// The cache is judged on trials of trialRecords records, or fewer once it has emitted trialBytes. If it removes less
	// than a third of them as duplicates, it is bypassed for the next bypassRecords records.
	trialRecords  = 64 << 10
	trialBytes    = 16 * trialRecords
	bypassRecords = 63 * trialRecords
	// trialsToGrow spares a small map the cost of clearing a large cache.
	trialsToGrow = 4
)

// A duplicateCache is a direct-mapped cache that counts copies of frequent short records, such as "the\t1", and emits
// each once with its count. All records with one key map to the same slot, and a record evicts any different one with
// its key, so a key's records leave the cache in their original order.
type duplicateCache struct {
	// slots is the part of all that is in use. Both have a power of two.
	all, slots []cachedRecord
	emit       func(data []byte, records []Record, repeats []uint32) error

	// out queues the records to be emitted. repeats[i] is the number of extra copies of the queue's record i.
	out     Batch
	repeats []uint32
	// taken and emitted count the records that entered and left the cache in the current trial. bypass is the number
	// of records that are still to skip the cache.
	taken, emitted, emittedBytes, bypass int
	// trials counts the trials that the cache has passed in a row.
	trials int
	probes []probe
}

// A cachedRecord holds a record's bytes. The low byte of second holds the key's length and the record's length.
type cachedRecord struct {
	first, second uint64
	copies        uint32
	keyHash       uint16
	credit        uint16
}

func (c *duplicateCache) add(data []byte, records []Record) error {
	if c.bypass > 0 {
		c.bypass -= len(records)
		return c.emit(data, records, nil)
	}
	if c.slots == nil {
		c.probes = make([]probe, probeBatch+prefetch.Ahead+prefetch.Together) // The prefetches look past the last.
		c.resize(firstCachedRecords)
	}
	c.taken += len(records)
	for len(records) > 0 {
		n := c.count(data, records[:min(len(records), probeBatch)])
		if err := c.emitQueue(); err != nil {
			return err
		}
		if n == 0 { // The first record is too long to queue, or too near the end of data to read 16 bytes.
			if err := c.emitUncached(data, records[:1]); err != nil {
				return err
			}
			n = 1
		}
		records = records[n:]
	}
	if c.taken < trialRecords && c.emittedBytes < trialBytes {
		return nil
	}
	worthwhile, missesOften := 3*c.emitted < 2*c.taken, minMissRatio*c.emitted > c.taken
	c.taken, c.emitted, c.emittedBytes, c.trials = 0, 0, 0, c.trials+1
	size := len(c.all)
	switch {
	case !worthwhile:
		c.bypass, c.trials, size = bypassRecords, 0, firstCachedRecords
	case !missesOften || len(c.slots) == size || c.trials < trialsToGrow:
		return nil
	}
	err := c.flush()
	c.resize(size)
	return err
}

// resize empties the cache, and gives it at most size slots.
func (c *duplicateCache) resize(size int) {
	c.slots = c.all[:min(size, len(c.all))]
	clear(c.slots)
}

func (c *duplicateCache) slotOf(hash uint32) uint32 { return hash & uint32(len(c.slots)-1) }

// A probe is a record packed as in a cachedRecord, and the hash of its key.
type probe struct {
	first, second uint64
	hash          uint32
}

// count passes records through the cache, and returns how many it took. It stops before a record that must go to
// emitUncached.
func (c *duplicateCache) count(data []byte, records []Record) (taken int) {
	slots, probes := c.slots, c.probes[:makeProbes((*[probeBatch]probe)(c.probes), data, records)]
	scattered := len(slots) > firstCachedRecords
	for i := range probes {
		if scattered && i%prefetch.Together == 0 {
			for _, p := range c.probes[i+prefetch.Ahead:][:prefetch.Together] {
				prefetch.Item(slots, c.slotOf(p.hash))
			}
		}
		p := &probes[i]
		if slot := &slots[c.slotOf(p.hash)]; slot.first == p.first && slot.second == p.second && slot.copies-1 < maxRepeats {
			slot.copies++
			slot.credit = min(slot.credit+1, maxCredit)
		} else {
			c.miss(slot, p, data, records[i])
		}
	}
	return len(probes)
}

func makeProbes(probes *[probeBatch]probe, data []byte, records []Record) int {
	data = data[:cap(data)]
	for i, r := range records {
		size, keyLen := uint(r.End-r.Key), uint(r.Value-r.Key)
		if size > maxQueuedBytes || int(r.Key)+16 > len(data) {
			return i
		}
		text := (*[16]byte)(data[r.Key:])
		first, second := binary.LittleEndian.Uint64(text[:]), binary.LittleEndian.Uint64(text[8:])
		p := &probes[i%probeBatch]
		p.hash = hashShort(firstBytes(first, second, keyLen))
		p.first, second = firstBytes(first, second, size)
		p.second = second<<8 | uint64(keyLen<<4|size)
		if size > shortRecord {
			p.second = notShort
		}
	}
	return len(records)
}

// miss caches a record that was not found, unless the slot holds another key that has credit left (see maxCredit).
// Whichever record does not get the slot is queued for output.
func (c *duplicateCache) miss(slot *cachedRecord, p *probe, data []byte, r Record) {
	keyHash := uint16(p.hash >> 16) // Equal keys have equal hashes. A few others do too, which costs only an eviction.
	if slot.keyHash != keyHash && (slot.credit > 0 || p.second == notShort) {
		slot.credit -= min(slot.credit, 1)
	} else {
		c.evict(slot)
		if p.second != notShort {
			*slot = cachedRecord{first: p.first, second: p.second, copies: 1, keyHash: keyHash}
			return
		}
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

func (c *duplicateCache) evict(slot *cachedRecord) {
	if slot.copies > 0 {
		start := uint32(len(c.out.Data))
		c.out.Data = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(c.out.Data, slot.first), slot.second>>8)
		c.queue(start, uint32(slot.second>>4&0xf), uint32(slot.second&0xf), slot.copies-1)
	}
	*slot = cachedRecord{}
}

func (c *duplicateCache) queue(start, keyLen, size, repeats uint32) {
	c.out.Records = append(c.out.Records, Record{start, start + keyLen, start + size})
	c.repeats = append(c.repeats, repeats)
}

// emitUncached emits one record directly, after evicting any cached record with its key.
func (c *duplicateCache) emitUncached(data []byte, record []Record) error {
	c.evict(&c.slots[c.slotOf(hashStart(data[record[0].Key:record[0].Value]))])
	if err := c.emitQueue(); err != nil {
		return err
	}
	c.emitted, c.emittedBytes = c.emitted+1, c.emittedBytes+int(record[0].End-record[0].Key)
	return c.emit(data, record, nil)
}

func (c *duplicateCache) emitQueue() error {
	out, repeats := c.out, c.repeats
	c.out, c.repeats = Batch{out.Data[:0], out.Records[:0]}, repeats[:0]
	c.emitted, c.emittedBytes = c.emitted+len(repeats), c.emittedBytes+len(out.Data)
	return c.emit(out.Data, out.Records, repeats)
}

// flush emits every cached record.
func (c *duplicateCache) flush() error {
	for i := range c.slots {
		c.evict(&c.slots[i])
		if len(c.repeats) < batchLimit {
			continue
		}
		if err := c.emitQueue(); err != nil {
			return err
		}
	}
	err := c.emitQueue()
	c.emitted, c.emittedBytes = 0, 0
	return err
}
