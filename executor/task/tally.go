package task

import (
	"strings"
	"sync"
	"time"

	"sluice/internal/counter"
	"sluice/internal/protocol"
)

// A tally gathers an attempt's counters and times, from a mapper and a combiner at once.
type tally struct {
	mu          sync.Mutex
	counters    counter.Set
	names       counter.Names
	commandTime time.Duration
	commandsRan time.Duration
	heaviest    protocol.KeyCount
}

func (t *tally) add(key string, n int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.addLocked(key, n)
}

func (t *tally) addLocked(key string, n int64) (isNew bool) {
	if t.counters == nil {
		t.counters = counter.Set{}
	}
	before := len(t.counters)
	t.counters[key] += n
	return len(t.counters) > before
}

// addReported adds to a command's counter.
func (t *tally) addReported(group, name string, n int64) error {
	group, name = spellStrayBytes([]byte(group)), spellStrayBytes([]byte(name)) // JSON would make one name of several.
	t.mu.Lock()
	defer t.mu.Unlock()
	key := counter.UserKey(group, name)
	if counter.Overflows(t.counters[key], n) {
		return counter.Overflow(key)
	}
	if isNew := t.addLocked(key, n); !isNew {
		return nil
	}
	if failure := t.names.Add(key); failure != nil {
		return failure
	}
	return nil
}

func (t *tally) spend(commandTime, ran time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.commandTime, t.commandsRan = t.commandTime+commandTime, t.commandsRan+ran
}

// weigh notes a reduce's heaviest key.
func (t *tally) weigh(key []byte, records int64) {
	const shown = 100
	name := string(key[:min(len(key), shown)])
	if len(key) > shown {
		name += "..."
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.heaviest = protocol.KeyCount{Key: strings.ToValidUTF8(name, "\uFFFD"), Records: records}
}
