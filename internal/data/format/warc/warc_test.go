package warc

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
)

func response(header, payload string) string {
	block := "HTTP/1.1 200 OK\r\n" + header + "\r\n" + payload
	return fmt.Sprintf("WARC/1.0\r\nWARC-Type: response\r\nWARC-Target-URI: <http://a/>\r\nContent-Type: application/http\r\nContent-Length: %d\r\n\r\n%s\r\n\r\n",
		len(block), block)
}

func compress(coding, text string) string {
	var data bytes.Buffer
	var w io.WriteCloser
	switch coding {
	case "gzip":
		w = gzip.NewWriter(&data)
	case "zlib":
		w = zlib.NewWriter(&data)
	case "flate":
		w, _ = flate.NewWriter(&data, 6)
	case "br":
		w = brotli.NewWriter(&data)
	default:
		w, _ = zstd.NewWriter(&data)
	}
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return data.String()
}

type line struct {
	URL, Body string
	Headers   map[string]string
}

func decode(t *testing.T, record string) (got line) {
	t.Helper()
	next, err := NewReader(strings.NewReader(record)).Next(true)
	var text []byte
	if err == nil {
		text, err = next.AppendJSON(nil, true)
	}
	if err == nil {
		err = json.Unmarshal(text, &got)
	}
	if err != nil {
		t.Fatal(err)
	}
	return got
}

func TestBodies(t *testing.T) {
	const text, chunked = "<p>größe größe größe</p>", "Transfer-Encoding: chunked\r\n"
	zipped := compress("gzip", text)
	for _, test := range []struct{ header, payload, want string }{
		{chunked, "2\r\nab\r\n1;x=y\r\nc\r\n0\r\n\r\n", "abc"},
		{chunked, "2\r\nab\r\n9\r\ncd", "abcd"},
		{chunked, text, text},
		{chunked + "Content-Encoding: gzip\r\n", fmt.Sprintf("%x\r\n%s\r\n0\r\n\r\n", len(zipped), zipped), text},
		{"content-encoding: GZIP\r\n", zipped + "\r\n", text},
		{"Content-Encoding: gzip\r\n", zipped[:len(zipped)-4], text},
		{"Content-Encoding: gzip\r\n", text, text},
		{"Content-Encoding: deflate\r\n", compress("zlib", text), text},
		{"Content-Encoding: deflate\r\n", compress("flate", text), text},
		{"Content-Encoding: br\r\n", compress("br", text), text},
		{"Content-Encoding: br\r\n", text, text},
		{"Content-Encoding: zstd\r\n", compress("zstd", text), text},
		{"Content-Type: text/html; charset=koi8-r\r\n", "\xc4\xc1", "да"},
		{"Content-Type: text/html\r\n", "<meta charset=shift_jis>\x82\xa0", "<meta charset=shift_jis>あ"},
		{"Content-Type: text/plain\r\n", "caf\xe9 \x80", "café €"},
		{"Content-Type: text/plain\r\n", "größe \xe2\x82", "größe \uFFFD"},
		{"Content-Type: image/png\r\n", "\x89PNG", "iVBORw=="},
		{"Content-Type: text/html\r\n", "\x00\x01\xff", "AAH/"},
	} {
		if got := decode(t, response(test.header, test.payload)); got.Body != test.want {
			t.Errorf("%q with %q gives %q, want %q", test.payload, test.header, got.Body, test.want)
		}
	}
}

func TestABodyThatDecompressesPastTheLimitIsRefused(t *testing.T) {
	record, err := NewReader(strings.NewReader(response("Content-Encoding: zstd\r\n", compress("zstd", strings.Repeat("a", MaxBlockBytes+1))))).Next(true)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := record.AppendJSON(nil, true); err == nil || !strings.Contains(err.Error(), "limit of 32 MiB") {
		t.Errorf("got %v", err)
	}
	if _, err := record.AppendJSON(nil, false); err != nil {
		t.Errorf("without the body: %v", err)
	}
}

func TestHeaders(t *testing.T) {
	got := decode(t, response("Content-Type: text/html\r\nLink: a\r\nno colon\r\nlink: b\r\n\tc\r\nWARC-Type: forged\r\nServer: caf\xe9\r\n", ""))
	const want = "map[:status:200 Content-Type:text/html Link:a, b c Server:café WARC-Target-URI:<http://a/> WARC-Type:response]"
	if fmt.Sprint(got.Headers) != want || got.URL != "http://a/" {
		t.Errorf("got %+v", got)
	}
}

// Any bytes give valid JSON lines or a DamageError, and split only where reading the whole finds a record.
func FuzzReader(f *testing.F) {
	f.Add(response("Transfer-Encoding: chunked\r\n", "1\r\na\r\n0\r\n\r\n") + response("Content-Encoding: gzip\r\n", compress("gzip", "a")))
	f.Add(compress("gzip", response("Content-Type: text/html; charset=utf-16\r\n", "\xff\xfea\x00")))
	f.Fuzz(func(t *testing.T, file string) {
		var starts, targets []int64
		r := NewReader(strings.NewReader(file))
		record, err := r.Next(true)
		for ; err == nil; record, err = r.Next(true) {
			if line, err := record.AppendJSON(nil, true); err == nil && (!json.Valid(line) || !utf8.Valid(line) || bytes.ContainsAny(line, "\r\n")) {
				t.Fatalf("not a JSON line: %q", line)
			}
			starts = append(starts, r.start)
		}
		if _, damaged := errors.AsType[DamageError](err); !damaged && !errors.Is(err, io.EOF) {
			t.Fatal(err)
		}
		for at := range len(file) {
			targets = append(targets, int64(at))
		}
		stored := io.NewSectionReader(strings.NewReader(file), 0, int64(len(file)))
		if found, splitErr := PlainStarts(t.Context(), stored, targets); splitErr != nil || errors.Is(err, io.EOF) && !slices.Equal(found, starts) {
			t.Errorf("records start at %v, but splits at %v: %v", starts, found, splitErr)
		}
		if found, err := GzipStarts(t.Context(), stored, targets); err != nil || !slices.IsSorted(found) {
			t.Errorf("gzip members at %v: %v", found, err)
		}
	})
}
