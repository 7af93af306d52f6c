package https_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/https"
	"sluice/internal/storage/storagetest"
)

var servers = map[string]storagetest.WebQuirks{
	"plain":               {},
	"weak etag":           {WeakETag: true},
	"time only":           {NoETag: true},
	"no validator":        {NoETag: true, NoTime: true},
	"no ranges":           {NoRanges: true},
	"no ranges, no etag":  {NoRanges: true, NoETag: true},
	"no length":           {Chunked: true},
	"content encoding":    {Gzip: true},
	"breaks in each body": {BreakAfter: 30_000},
}

func onEachServer(t *testing.T, test func(*testing.T, *storagetest.WebServer)) {
	for name, quirks := range servers {
		t.Run(name, func(t *testing.T) { test(t, storagetest.NewWebServer(t, quirks)) })
	}
}

func stat(t *testing.T, s *https.Store, url string) plan.File {
	t.Helper()
	info, err := s.Stat(t.Context(), url)
	storagetest.Must(t, err)
	return info.File
}

func read(t *testing.T, s *https.Store, file plan.File, start, end int64) (string, error) {
	r, err := s.Open(t.Context(), file, start, end)
	if err != nil {
		return "", err
	}
	content, err := io.ReadAll(r)
	return string(content), errors.Join(err, r.Close())
}

func wantFile(t *testing.T, s *https.Store, url, want string) {
	t.Helper()
	file := stat(t, s, url)
	if got, err := read(t, s, file, 0, file.Size); got != want || err != nil {
		t.Errorf("read %d bytes, want %d others: %v", len(got), len(want), err)
	}
}

func TestAnyRangeIsReadFromAnyServer(t *testing.T) {
	onEachServer(t, func(t *testing.T, server *storagetest.WebServer) {
		s, random := https.New(), rand.New(rand.NewPCG(1, 2))
		for _, size := range []int64{0, 1, 512, 513, 100_000} {
			content := storagetest.Noise(int(size))
			server.Put("/a b", content)
			wantFile(t, s, server.URL+"/a b", content)
			file := stat(t, s, server.URL+"/a%20b")
			for range 10 {
				start := random.Int64N(size + 1)
				end := start + random.Int64N(size-start+2)
				if got, err := read(t, s, file, start, end); got != content[start:min(end, size)] || err != nil {
					t.Fatalf("bytes %d to %d of %d: got %d bytes, %v", start, end, size, len(got), err)
				}
			}
		}
	})
}

func TestAChangedFileFailsTheRead(t *testing.T) {
	before := storagetest.Noise(5000)
	onEachServer(t, func(t *testing.T, server *storagetest.WebServer) {
		for _, c := range [][2]string{{before, before[:4999] + "!"}, {before, before[:4000]}, {before, before + "more"}, {before, ""}, {"", "new"}, {"old", "new"}} {
			s := https.New()
			server.Put("/file", c[0])
			file := stat(t, s, server.URL+"/file")
			server.Put("/file", c[1])
			for _, start := range []int64{0, file.Size / 2} {
				if _, err := read(t, s, file, start, file.Size); !errors.Is(err, storage.ErrChanged) {
					t.Errorf("%d bytes became %d, read from %d: got %v", len(c[0]), len(c[1]), start, err)
				}
			}
			if stat(t, s, server.URL+"/file") == file {
				t.Error("the pin is unchanged")
			}
		}
	})
}

func TestAResumedReadNeverMixesVersions(t *testing.T) {
	content := storagetest.Noise(100_000)
	onEachServer(t, func(t *testing.T, server *storagetest.WebServer) {
		s := https.New()
		server.Put("/file", content)
		file := stat(t, s, server.URL+"/file")
		for _, later := range []string{content, content[:99_999] + "!"} {
			var requests atomic.Int32
			server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
				if requests.Add(1) > 1 {
					return false
				}
				if later != content {
					defer server.Put("/file", later)
				}
				server.Serve(storagetest.BreakAfter(w, 10_000), r)
				return true
			})
			got, err := read(t, s, file, 0, file.Size)
			if later == content && (got != content || err != nil) || later != content && !errors.Is(err, storage.ErrChanged) || requests.Load() < 2 {
				t.Errorf("changed %t: got %d bytes in %d requests, %v", later != content, len(got), requests.Load(), err)
			}
		}
	})
}

func TestRangesAreUsedAndAServerWithoutThemIsReadOnce(t *testing.T) {
	for _, noRanges := range []bool{false, true} {
		server, s := storagetest.NewWebServer(t, storagetest.WebQuirks{NoRanges: noRanges}), https.New()
		server.Put("/file", storagetest.Noise(5000))
		file := stat(t, s, server.URL+"/file")
		at := storage.NewReaderAt(t.Context(), s, file)
		for _, offset := range []int64{4000, 100} {
			_, err := at.ReadAt(make([]byte, 10), offset)
			storagetest.Must(t, err)
		}
		var got []string
		for _, r := range server.Requests() {
			got = append(got, r.Header.Get("Range"))
		}
		want := map[bool][]string{false: {"bytes=0-511", "bytes=4000-4009", "bytes=100-109"}, true: {"bytes=0-511", ""}}[noRanges]
		if !slices.Equal(got, want) || s.Sequential(file) != noRanges {
			t.Errorf("the ranges were %q, want %q", got, want)
		}
	}
}

func TestAServerThatStopsHonoringRanges(t *testing.T) {
	server, s, content := storagetest.NewWebServer(t, storagetest.WebQuirks{}), https.New(), storagetest.Noise(5000)
	server.Put("/file", content)
	file := stat(t, s, server.URL+"/file")
	for _, sent := range []string{"", "bytes=50-149", "bytes=101-"} {
		var requests atomic.Int32
		server.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
			if requests.Add(1) == 1 {
				r.Header.Set("Range", sent)
			}
			return false
		})
		got, err := read(t, s, file, 100, 200)
		if sent == "bytes=101-" {
			storagetest.WantError(t, err, "another range")
		} else if got != content[100:200] || err != nil {
			t.Errorf("sent %q: got %d bytes, %v", sent, len(got), err)
		}
	}
}

func TestGeneratedContentIsPinnedByItsHash(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for Last-Modified to settle")
	}
	t.Parallel()
	server := storagetest.NewWebServer(t, storagetest.WebQuirks{Generated: true, NoETag: true})
	server.Put("/report", storagetest.Noise(2000))
	wantFile(t, https.New(), server.URL+"/report", storagetest.Noise(2000))
}

func TestAGzipFileWithAContentEncodingStaysAsSent(t *testing.T) {
	server := storagetest.NewWebServer(t, storagetest.WebQuirks{})
	server.Put("/log.gz", storagetest.Gzip("line\n"))
	server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		w.Header().Set("Content-Encoding", map[bool]string{false: "gzip", true: "br"}[r.URL.RawQuery != ""])
		return false
	})
	wantFile(t, https.New(), server.URL+"/log.gz", storagetest.Gzip("line\n"))
	_, err := https.New().Stat(t.Context(), server.URL+"/log.gz?brotli")
	storagetest.WantError(t, err, `Content-Encoding "br"`)
}

func TestThrottlingAndErrorsAreRetried(t *testing.T) {
	server := storagetest.NewWebServer(t, storagetest.WebQuirks{})
	server.Put("/file", "text")
	statuses := []int{429, 503, 0, 500, 502, 0}
	var requests atomic.Int32
	server.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		status := statuses[requests.Add(1)-1]
		if status != 0 {
			w.WriteHeader(status)
		}
		return status != 0
	})
	wantFile(t, https.New(), server.URL+"/file", "text")
}

func TestRetryAfterIsObeyed(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits as it is told to")
	}
	t.Parallel()
	server := storagetest.NewWebServer(t, storagetest.WebQuirks{})
	server.Put("/file", "text")
	var refusedAt atomic.Pointer[time.Time]
	server.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		if !refusedAt.CompareAndSwap(nil, new(time.Now())) {
			if waited := time.Since(*refusedAt.Load()); waited < time.Second {
				t.Errorf("a request came after %v", waited)
			}
			return false
		}
		w.Header().Set("Date", "Mon, 01 Jan 2001 00:00:00 GMT")
		w.Header().Set("Retry-After", "Mon, 01 Jan 2001 00:00:01 GMT")
		w.WriteHeader(http.StatusTooManyRequests)
		return true
	})
	wantFile(t, https.New(), server.URL+"/file", "text")
}

func TestRedirectsKeepCredentialsFromOtherHosts(t *testing.T) {
	origin, other := storagetest.NewWebServer(t, storagetest.WebQuirks{}), storagetest.NewWebServer(t, storagetest.WebQuirks{})
	other.Put("/file", "text")
	origin.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		_, password, _ := r.BasicAuth()
		_, noCookie := r.Cookie("session")
		switch {
		case password != "p@ss":
			w.WriteHeader(http.StatusUnauthorized)
		case noCookie != nil:
			http.SetCookie(w, &http.Cookie{Name: "session", Value: "1"})
			http.Redirect(w, r, origin.URL+"/again?sig=1", http.StatusFound)
		default:
			http.Redirect(w, r, other.URL+"/file", http.StatusTemporaryRedirect)
		}
		return true
	})
	wantFile(t, https.New(), strings.Replace(origin.URL, "//", "//ann:p%40ss@", 1)+"/start?sig=1", "text")
	for _, r := range other.Requests() {
		if r.Header.Get("Authorization")+r.Referer() != "" {
			t.Errorf("another server got %v", r.Header)
		}
	}
}

func TestFailuresAreNamedWithoutSecrets(t *testing.T) {
	server := storagetest.NewWebServer(t, storagetest.WebQuirks{})
	server.Put("/page.csv", "\n<!DOCTYPE html><title>Sign in</title>")
	server.Put("/bucket/", `<?xml version="1.0"?><ListBucketResult>`)
	server.Put("/folder/", "<html><head><title>Index of /folder</title>")
	server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		switch r.URL.Path {
		case "/forbidden":
			http.Error(w, r.URL.String(), http.StatusForbidden)
		case "/busy":
			w.WriteHeader(http.StatusServiceUnavailable)
		case "/tomorrow":
			w.Header().Set("Retry-After", "86400")
			w.WriteHeader(http.StatusTooManyRequests)
		case "/loop":
			http.Redirect(w, r, r.URL.String(), http.StatusFound)
		case "/ftp":
			http.Redirect(w, r, "ftp://"+r.Host+"/?SECRET", http.StatusFound)
		case "/malformed":
			w.Header().Set("Location", "/%zz?"+r.URL.RawQuery)
			w.WriteHeader(http.StatusFound)
		case "/hangs-up":
			panic(http.ErrAbortHandler)
		default:
			return false
		}
		return true
	})
	root := strings.Replace(server.URL, "//", "//ann:SECRET@", 1)
	for path, want := range map[string]string{
		"/missing": "404 Not Found", "/forbidden": "may have expired", "/busy": "503", "/tomorrow": "asks to wait 24h", "/loop": "more than 20 times",
		"/ftp": "not secure", "/malformed": "invalid URL", "/hangs-up": "cannot read", "/page.csv": "web page", "/folder/": "cannot be listed",
		"/bucket/": "cannot be listed", "/100%": "not a valid URL",
	} {
		_, err := https.NewImpatient(time.Nanosecond).Stat(t.Context(), root+path+"?sig=SECRET")
		storagetest.WantError(t, err, want)
		if err != nil && (strings.Contains(fmt.Sprint(err, fault.From(err).Next), "SECRET") || errors.Is(err, fs.ErrNotExist) != (path == "/missing")) {
			t.Errorf("%s: %v", path, err)
		}
	}
	_, err := https.New().Stat(t.Context(), strings.Replace(server.URL, "//", "//ann:SE/CRET@", 1)+"/file")
	if storagetest.WantError(t, err, "not a valid URL"); strings.Contains(err.Error(), "CRET") {
		t.Error(err)
	}
}

func TestAnUntrustedCertificateIsRefused(t *testing.T) {
	server := storagetest.NewUnstartedWebServer(t, storagetest.WebQuirks{})
	server.StartTLS()
	_, err := https.New().Stat(t.Context(), server.URL+"/file")
	if storagetest.WantError(t, err, "certificate"); fault.From(err).Class != fault.Final {
		t.Errorf("the class is %s", fault.From(err).Class)
	}
}

func TestThePinCoversTheQueryButNotItsSignature(t *testing.T) {
	server, s := storagetest.NewWebServer(t, storagetest.WebQuirks{}), https.New()
	server.Put("/file.csv", "text")
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{"?page=1", "?page=2", false},
		{"?X-Amz-Date=1&X-Amz-Signature=SECRET", "?X-Amz-Date=2&X-Amz-Signature=b", true},
		{"?versionId=1&X-Amz-Signature=SECRET", "?versionId=2&X-Amz-Signature=SECRET", false},
		{"?se=1&sig=SECRET", "?se=2&sig=b", true},
		{"?se=1", "?se=2", false},
	} {
		a, b := stat(t, s, server.URL+"/file.csv"+c.a), stat(t, s, server.URL+"/file.csv"+c.b)
		if (a.Pin == b.Pin) != c.same || a.Location != server.URL+"/file.csv" || strings.Contains(fmt.Sprint(a), "SECRET") {
			t.Errorf("%s and %s gave %v and %v", c.a, c.b, a, b)
		}
	}
}
