package fetch

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

const token = "secret"

// A shelf holds outputs of one segment each, behind a few bytes of another partition.
type shelf struct {
	dir     string
	outputs []string
	data    map[string][]byte
}

func newShelf(t *testing.T, sizes ...int) *shelf {
	s := &shelf{dir: t.TempDir(), data: map[string][]byte{}}
	for i, size := range sizes {
		output, data := fmt.Sprint("map-", i), make([]byte, size)
		rand.New(rand.NewSource(int64(i))).Read(data)
		s.outputs, s.data[output] = append(s.outputs, output), data
		s.write(t, output, data)
	}
	return s
}

func (s *shelf) write(t *testing.T, output string, data []byte) {
	if err := os.WriteFile(filepath.Join(s.dir, output), append([]byte("other"), data...), 0o600); err != nil {
		t.Fatal(err)
	}
}

func (s *shelf) handler() http.Handler {
	return Handler(token, func(output string, partition int) (Segment, string, int64, error) {
		data, ok := s.data[output]
		if !ok || partition != 3 {
			return Segment{}, "", 0, os.ErrNotExist
		}
		return Segment{int64(len(data)), 99, crc32.Checksum(data, castagnoli)}, filepath.Join(s.dir, output), 5, nil
	})
}

// copyAll copies every output, and checks each that arrives.
func (s *shelf) copyAll(t *testing.T, handler http.Handler, options Options) (int, error) {
	server := httptest.NewServer(handler)
	defer server.Close()
	client := NewClient(options)
	defer client.Close()
	return client.Copy(t.Context(), server.URL, 3, s.outputs, func(i int, segment Segment, fill func(io.Writer) error) error {
		var got bytes.Buffer
		err := fill(&got)
		if err == nil && (segment.Widest != 99 || !bytes.Equal(got.Bytes(), s.data[s.outputs[i]])) {
			t.Errorf("%s arrived changed", s.outputs[i])
		}
		return err
	})
}

func TestManySegmentsShareARequest(t *testing.T) {
	sizes := []int{0, 1, 700_000}
	for i := range maxOutputs {
		sizes = append(sizes, i)
	}
	s := newShelf(t, sizes...)
	var requests atomic.Int32
	copied, err := s.copyAll(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		s.handler().ServeHTTP(w, r)
	}), Options{Token: token})
	if copied != len(sizes) || err != nil || requests.Load() != 2 {
		t.Errorf("copied %d of %d in %d requests: %v", copied, len(sizes), requests.Load(), err)
	}
}

// cutAfter breaks every connection once it has sent n bytes.
func cutAfter(n int, handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		whole := httptest.NewRecorder()
		handler.ServeHTTP(whole, r)
		w.Header().Set("Content-Length", fmt.Sprint(whole.Body.Len()))
		_, _ = w.Write(whole.Body.Next(n))
	})
}

func TestCopyResumesAfterEveryBreak(t *testing.T) {
	s := newShelf(t, 40, 0, 25)
	for n := headerBytes + 1; n < 3*headerBytes+65; n += 3 {
		if copied, err := s.copyAll(t, cutAfter(n, s.handler()), Options{Token: token}); copied != 3 || err != nil {
			t.Fatalf("cut after %d bytes: copied %d: %v", n, copied, err)
		}
	}
}

func TestFailuresNameTheOutput(t *testing.T) {
	silent := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	})
	for _, c := range []struct {
		name    string
		damage  func(s *shelf)
		wrap    func(http.Handler) http.Handler
		options Options
		copied  int
		gone    bool
		text    string
	}{
		{name: "dropped", damage: func(s *shelf) { delete(s.data, "map-1") }, copied: 1, gone: true, text: "no longer holds"},
		{name: "deleted", damage: func(s *shelf) { _ = os.Remove(filepath.Join(s.dir, "map-1")) }, copied: 1, gone: true, text: "no longer holds"},
		{name: "truncated", damage: func(s *shelf) { s.write(t, "map-1", make([]byte, 9)) }, copied: 1, gone: true, text: "no longer holds"},
		{name: "corrupt", damage: func(s *shelf) { s.write(t, "map-1", make([]byte, 10)) }, copied: 1, gone: true, text: "checksum"},
		{name: "no progress", wrap: func(h http.Handler) http.Handler { return cutAfter(headerBytes, h) }, text: "EOF"},
		{name: "wrong token", options: Options{Token: "guess"}, text: "401"},
		{name: "stalled", wrap: func(http.Handler) http.Handler { return silent }, options: Options{Stall: 20 * time.Millisecond}, text: "stopped sending"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newShelf(t, 10, 10, 10)
			handler := s.handler()
			if c.damage != nil {
				c.damage(s)
			}
			if c.wrap != nil {
				handler = c.wrap(handler)
			}
			if c.options.Token == "" {
				c.options.Token = token
			}
			copied, err := s.copyAll(t, handler, c.options)
			blamed, ok := errors.AsType[*Error](err)
			if !ok || copied != c.copied || blamed.Output != s.outputs[copied] || blamed.Gone != c.gone || !strings.Contains(err.Error(), c.text) {
				t.Errorf("copied %d, then %#v (%v)", copied, blamed, err)
			}
		})
	}
}

func TestReceiversOwnFailureIsNotBlamedOnTheServer(t *testing.T) {
	s := newShelf(t, 10)
	server := httptest.NewServer(s.handler())
	defer server.Close()
	_, closed := io.Pipe()
	_ = closed.Close()
	_, err := NewClient(Options{Token: token}).Copy(t.Context(), server.URL, 3, s.outputs,
		func(_ int, _ Segment, fill func(io.Writer) error) error { return fill(closed) })
	if _, blamed := errors.AsType[*Error](err); blamed || !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}

func TestOnlyWhatCrossesANetworkAndShrinksIsCompressed(t *testing.T) {
	for _, c := range []struct{ afar, shrinks bool }{{true, true}, {true, false}, {false, true}} {
		s := newShelf(t, 10, 900_000, 0)
		if c.shrinks {
			s.data["map-1"] = bytes.Repeat([]byte("some text "), 90_000)
			s.write(t, "map-1", s.data["map-1"])
		}
		var sent atomic.Int64
		copied, err := s.copyAll(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if c.afar {
				r.RemoteAddr = "192.0.2.1:1"
			}
			whole := httptest.NewRecorder()
			s.handler().ServeHTTP(whole, r)
			w.Header().Set("Content-Encoding", whole.Header().Get("Content-Encoding"))
			body := whole.Body.Bytes()
			if sent.Load() == 0 {
				body = body[:len(body)/2] // A break must be resumed in either form.
			}
			sent.Add(int64(len(body)))
			_, _ = w.Write(body)
		}), Options{Token: token})
		if compressed := sent.Load() < 100_000; copied != 3 || err != nil || compressed != (c.afar && c.shrinks) {
			t.Errorf("%+v: copied %d in %d bytes: %v", c, copied, sent.Load(), err)
		}
	}
}
