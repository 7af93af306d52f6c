package workdir

import (
	"context"
	"testing"
	"time"
)

func TestEvictionKeepsPinnedAndRecentEntries(t *testing.T) {
	cache, setups := NewCache(t.TempDir()), 0
	prepare := func(id string) {
		t.Helper()
		if _, err := cache.Prepare(t.Context(), "", nil, &Setup{ID: id, Run: func(context.Context, string) error { setups++; return nil }}); err != nil {
			t.Fatal(err)
		}
	}
	unpin := cache.Pin("")
	prepare("a")
	prepare("b")
	past, future := time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	pinned := cache.Evict(future, 0)
	unpin()
	if recent, surplus, old := cache.Evict(past, 2), cache.Evict(past, 1), cache.Evict(future, 2); pinned != 0 || recent != 0 || surplus != 1 || old != 1 {
		t.Errorf("evicted %d pinned, %d recent, %d surplus and %d old", pinned, recent, surplus, old)
	}
	if prepare("a"); setups != 3 {
		t.Errorf("setup ran %d times", setups)
	}
}
