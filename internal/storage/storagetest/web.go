package storagetest

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"fmt"
	"hash/crc32"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// WebQuirks are the ways in which web servers differ. The zero value has ranges, an ETag and a time.
type WebQuirks struct {
	NoRanges, NoETag, NoTime, WeakETag bool
	// Chunked sends no length, and has no ranges. Gzip is the same with a Content-Encoding, whatever was asked for.
	Chunked, Gzip bool
	// Generated gives a later Last-Modified in each response.
	Generated bool
	// BreakAfter drops every connection after this many bytes of body, unless it is zero.
	BreakAfter int
}

// A WebServer serves files from memory on loopback. It refuses HEAD, as many servers do.
type WebServer struct {
	*httptest.Server
	quirks WebQuirks

	mu        sync.Mutex
	files     map[string]webFile
	requests  []*http.Request
	intercept func(http.ResponseWriter, *http.Request) bool
	clock     time.Time
}

type webFile struct {
	content  string
	modified time.Time
}

// NewWebServer serves plain HTTP until the test ends.
func NewWebServer(t *testing.T, quirks WebQuirks) *WebServer {
	s := NewUnstartedWebServer(t, quirks)
	s.Start()
	return s
}

// NewUnstartedWebServer is NewWebServer for a caller that will call StartTLS.
func NewUnstartedWebServer(t *testing.T, quirks WebQuirks) *WebServer {
	s := &WebServer{quirks: quirks, files: map[string]webFile{}, clock: time.Unix(1e9, 0)}
	s.Server = httptest.NewUnstartedServer(s)
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	t.Cleanup(s.Close)
	return s
}

// Put stores a file under a path, which may have a query. Each call gives a later time.
func (s *WebServer) Put(path, content string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clock = s.clock.Add(time.Minute)
	s.files[path] = webFile{content, s.clock}
}

// Intercept passes each request to handle first. If handle returns true, the server does not answer.
func (s *WebServer) Intercept(handle func(http.ResponseWriter, *http.Request) (answered bool)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.intercept = handle
}

// Requests returns the requests since the last call.
func (s *WebServer) Requests() []*http.Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	requests := s.requests
	s.requests = nil
	return requests
}

func (s *WebServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	s.requests = append(s.requests, r.Clone(r.Context()))
	intercept := s.intercept
	s.mu.Unlock()
	if intercept == nil || !intercept(w, r) {
		s.Serve(w, r)
	}
}

// Serve answers a request, bypassing Intercept.
func (s *WebServer) Serve(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	file := cmp.Or(s.files[r.URL.Path+"?"+r.URL.RawQuery], s.files[r.URL.Path])
	if s.quirks.Generated {
		s.clock = s.clock.Add(time.Minute)
		w.Header().Set("Date", s.clock.UTC().Format(http.TimeFormat))
		w.Header().Set("Last-Modified", s.clock.UTC().Format(http.TimeFormat))
	} else if !s.quirks.NoTime {
		w.Header().Set("Last-Modified", file.modified.UTC().Format(http.TimeFormat))
	}
	s.mu.Unlock()
	if file.modified.IsZero() || r.Method != http.MethodGet {
		http.NotFound(w, r)
		return
	}
	if etag := fmt.Sprintf(`"%x"`, crc32.ChecksumIEEE([]byte(file.content))); s.quirks.WeakETag {
		w.Header().Set("ETag", "W/"+etag)
	} else if !s.quirks.NoETag {
		w.Header().Set("ETag", etag)
	}
	if s.quirks.BreakAfter > 0 {
		w = BreakAfter(w, s.quirks.BreakAfter)
	}
	switch {
	case s.quirks.Gzip:
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = io.WriteString(w, Gzip(file.content))
	case s.quirks.Chunked:
		_ = http.NewResponseController(w).Flush()
		_, _ = io.WriteString(w, file.content)
	case s.quirks.NoRanges:
		w.Header().Set("Content-Length", strconv.Itoa(len(file.content)))
		_, _ = io.WriteString(w, file.content)
	default:
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(file.content))
	}
}

// Gzip compresses text.
func Gzip(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, text) // Writing to a Buffer cannot fail.
	_ = w.Close()
	return packed.String()
}

// BreakAfter returns a writer that drops the connection after the given number of body bytes.
func BreakAfter(w http.ResponseWriter, bytes int) http.ResponseWriter { return &breaking{w, bytes} }

type breaking struct {
	http.ResponseWriter
	left int
}

func (b *breaking) Write(p []byte) (int, error) {
	n, err := b.ResponseWriter.Write(p[:min(len(p), b.left)])
	if b.left -= n; n < len(p) {
		_ = http.NewResponseController(b.ResponseWriter).Flush()
		panic(http.ErrAbortHandler)
	}
	return n, err
}
