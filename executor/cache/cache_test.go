package cache

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http/httptest"
	"os"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"sluice/internal/counter"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func key(n int) string { return fmt.Sprintf("%064x", n) }

func bodyOf(text string) Body {
	return Body{int64(len(text)), func(w io.Writer) error { _, err := io.WriteString(w, text); return err }}
}

func get(t *testing.T, c *Cache, key string) (string, error) {
	var body strings.Builder
	_, err := c.Get(t.Context(), key, c.Find(t.Context(), key)[key], &body)
	return body.String(), err
}

var fixtureNote = Metadata{
	Counters: counter.Set{"input.lines": 2, "parse,bad": 1}, Warnings: []string{"a warning"},
	Parts:  []Part{{Name: "eu/part-00003.gz", Content: key(2)}},
	Digest: "0123", Segments: []Segment{{Size: 4, Widest: 4, Checksum: 7}},
}

func TestTheStoredFormat(t *testing.T) {
	stored, err := os.ReadFile("testdata/entry-1")
	check(t, err)
	c := New(t.TempDir(), 0, nil)
	read := func(key string, entry []byte) (Metadata, string, error) {
		check(t, os.WriteFile(c.path(key), entry, 0o600))
		var body strings.Builder
		metadata, err := c.Get(t.Context(), key, "", &body)
		return metadata, body.String(), err
	}
	if metadata, body, err := read(key(1), stored); err != nil || body != "body" || !reflect.DeepEqual(metadata, fixtureNote) {
		t.Errorf("the fixture holds %+v, %q, %v", metadata, body, err)
	}
	spoilt := [][]byte{append(bytes.Clone(stored), 0), bytes.Replace(stored, []byte("cache 1"), []byte("cache 2"), 1)}
	for at := range stored {
		flipped := bytes.Clone(stored)
		flipped[at] ^= 1
		spoilt = append(spoilt, flipped, stored[:at])
	}
	for _, entry := range spoilt {
		if _, _, err := read(key(1), entry); !errors.Is(err, errDamaged) || len(c.Find(t.Context(), key(1))) > 0 {
			t.Fatalf("%q gave %v, or was kept", entry, err)
		}
	}
	if _, _, err := read(key(9), stored); !errors.Is(err, errDamaged) {
		t.Errorf("under another key it gave %v", err)
	}
}

func TestWhatWasUsedLongestAgoGoesFirst(t *testing.T) {
	const limit = 20 * blockBytes
	c := New(t.TempDir(), limit, nil)
	for n := range 60 {
		check(t, c.Put(key(n), Metadata{}, bodyOf("x")))
		check(t, os.Chtimes(c.path(key(n)), time.Time{}, time.Now().Add(time.Duration(n-100)*time.Minute)))
		if _, err := get(t, c, key(0)); err != nil {
			t.Fatalf("after %d more, the entry in use is gone: %v", n, err)
		}
		if usage, err := c.Usage(); err != nil || usage.Bytes > limit || usage.Entries < min(n+1, 18) {
			t.Fatalf("after %d entries: %+v, %v", n+1, usage, err)
		}
	}
	if held := c.Find(t.Context(), key(1), key(40), key(59)); len(held) != 1 {
		t.Errorf("it holds %v", held)
	}
	if err := c.Put(key(99), Metadata{}, bodyOf(strings.Repeat("x", limit))); !errors.Is(err, ErrTooLarge) {
		t.Errorf("an entry as large as the cache gave %v", err)
	}
}

func TestWhatARunHasFoundOutlastsWhatItAdds(t *testing.T) {
	c := New(t.TempDir(), 20*blockBytes, nil)
	for n := range 20 {
		check(t, c.Put(key(n), Metadata{}, bodyOf("x")))
		check(t, os.Chtimes(c.path(key(n)), time.Time{}, time.Now().Add(time.Duration(n-100)*time.Minute)))
	}
	c.Find(t.Context(), key(0))
	check(t, c.Put(key(20), Metadata{}, bodyOf("x")))
	if held := c.Find(t.Context(), key(0), key(1)); len(held) != 1 {
		t.Errorf("of the two oldest it holds %v", held)
	}
}

func TestOldEntriesAndAbandonedFilesExpire(t *testing.T) {
	c := New(t.TempDir(), 0, nil)
	const day = 24 * time.Hour
	files := []struct {
		name  string
		age   time.Duration
		stays bool
	}{
		{key(1), 41 * day, false}, {key(2), 39 * day, true}, {"notes", 99 * day, true},
		{unfinishedPrefix + "1", day, false}, {unfinishedPrefix + "2", time.Minute, true},
	}
	for _, f := range files {
		check(t, os.WriteFile(c.path(f.name), nil, 0o600))
		check(t, os.Chtimes(c.path(f.name), time.Time{}, time.Now().Add(-f.age)))
	}
	check(t, c.Trim())
	for _, f := range files {
		if _, err := os.Stat(c.path(f.name)); (err == nil) != f.stays {
			t.Errorf("%+v: %v", f, err)
		}
	}
}

func TestSharersAndClearingCauseOnlyMisses(t *testing.T) {
	folder := t.TempDir()
	text := func(n int) string { return strings.Repeat(fmt.Sprint(n), 5000) }
	var sharers sync.WaitGroup
	for sharer := range 4 {
		sharers.Go(func() {
			c := New(folder, 10*blockBytes, nil)
			for round := range 100 {
				n := (round + sharer) % 7
				err := c.Put(key(n), Metadata{}, bodyOf(text(n)))
				if err == nil && round%10 == sharer {
					_, err = c.Clear()
				}
				if got, missed := get(t, c, key(n)); err != nil || !errors.Is(missed, os.ErrNotExist) && got != text(n) {
					t.Errorf("entry %d gave %d bytes: %v, %v", n, len(got), err, missed)
				}
			}
		})
	}
	sharers.Wait()
}

func TestPeers(t *testing.T) {
	far := New(t.TempDir(), 0, nil)
	server, gone := httptest.NewServer(far.Handler()), httptest.NewServer(nil)
	defer server.Close()
	gone.Close()
	near := New(t.TempDir(), 0, &Peers{Self: "http://near", List: func(context.Context) []string { return []string{gone.URL, server.URL} }})
	content, err := far.PutContent(bodyOf("abc"))
	if got, missed := get(t, near, content); err != nil || missed != nil || got != "abc" || !strings.HasPrefix(content, "ba7816bf") {
		t.Errorf("the peer's entry %s gave %q: %v, %v", content, got, err, missed)
	}
	check(t, near.Put(key(1), Metadata{Digest: "old"}, Body{}))
	if holder := near.Find(t.Context(), key(1))[key(1)]; holder != "http://near" {
		t.Errorf("others are sent to %q for its own entry", holder)
	}
	check(t, os.Chtimes(near.path(key(1)), time.Time{}, time.Now().Add(-time.Hour)))
	check(t, far.Put(key(1), Metadata{Digest: "new"}, Body{}))
	if metadata, err := near.GetMetadata(t.Context(), key(1)); metadata.Digest != "new" {
		t.Errorf("of two entries it took %+v, %v", metadata, err)
	}
	check(t, os.Truncate(far.path(content), 35))
	if _, err := get(t, near, content); !errors.Is(err, errDamaged) {
		t.Errorf("a peer's damaged entry gave %v", err)
	}
	if removed, err := near.peers.Clear(t.Context(), server.URL); err != nil || removed.Entries != 2 || len(near.Find(t.Context(), content)) > 0 {
		t.Errorf("clearing the peer gave %+v, %v", removed, err)
	}
}
