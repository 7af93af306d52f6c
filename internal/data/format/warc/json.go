package warc

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"sluice/internal/data/format/columns"
)

// AppendJSON appends the record as an object with type, url, date, headers and, if withBody is set, body.
//
// If the block is an HTTP message, body is its payload, and headers holds its fields and :status or :method besides the record's own.
// A body that is not text is written in base64, and headers then has ":body-encoding": "base64".
func (r *Record) AppendJSON(line []byte, withBody bool) ([]byte, error) {
	url := strings.TrimSuffix(strings.TrimPrefix(r.Header.Get("WARC-Target-URI"), "<"), ">") // wget writes the brackets.
	recordType := r.Header.Get("WARC-Type")
	header, body := r.Header, r.Block
	if slices.Contains([]string{"response", "request", "revisit"}, recordType) && strings.HasPrefix(strings.ToLower(url), "http") {
		if message, payload, ok := parseHTTP(body); ok {
			header, body = merge(header, message), payload
			if withBody {
				body = decodePayload(payload, message)
			}
		}
	}
	if len(body) > MaxBlockBytes {
		return nil, DamageError(fmt.Sprintf("has a body that decompresses to more than the limit of %d MiB", MaxBlockBytes>>20))
	}
	if withBody {
		var isText bool
		if body, isText = toUTF8(body, header.Get("Content-Type")); !isText {
			header, body = append(header, Field{":body-encoding", "base64"}), base64.StdEncoding.AppendEncode(nil, body)
		}
	}
	line = appendOptional(append(line, `{"type":`...), recordType)
	line = appendOptional(append(line, `,"url":`...), url)
	line = appendOptional(append(line, `,"date":`...), r.Header.Get("WARC-Date"))
	line = appendHeader(append(line, `,"headers":`...), header)
	if withBody {
		line = columns.AppendJSONString(append(line, `,"body":`...), body)
	}
	return append(line, '}'), nil
}

func appendOptional(line []byte, value string) []byte {
	if value == "" {
		return append(line, "null"...)
	}
	return appendText(line, value)
}

// appendText appends a header's text as a JSON string. HTTP's fields are Latin-1 where they are not UTF-8.
func appendText(line []byte, text string) []byte {
	if !utf8.ValidString(text) {
		text, _ = charmap.ISO8859_1.NewDecoder().String(text) // Every byte is valid Latin-1.
	}
	return columns.AppendJSONString(line, []byte(text))
}

// appendHeader appends an object. The values of a repeated name are joined with commas, as HTTP defines.
func appendHeader(line []byte, header Header) []byte {
	values := make(map[string][]string, len(header))
	for _, field := range header {
		name := strings.ToLower(field.Name)
		values[name] = append(values[name], field.Value)
	}
	line = append(line, '{')
	for _, field := range header {
		name := strings.ToLower(field.Name)
		if all, isFirst := values[name]; isFirst {
			line = append(appendText(append(appendText(line, field.Name), ':'), strings.Join(all, ", ")), ',')
			delete(values, name)
		}
	}
	return append(bytes.TrimSuffix(line, []byte(",")), '}')
}

// parseHTTP splits a request or a response. Unlike net/http it skips malformed fields, which real servers send.
func parseHTTP(block []byte) (header Header, payload []byte, ok bool) {
	first, payload, _ := bytes.Cut(block, []byte("\n"))
	switch words := strings.Fields(string(first[:min(len(first), bufferBytes)])); {
	case len(words) >= 2 && strings.HasPrefix(words[0], "HTTP/"):
		header = Header{{":status", words[1]}}
	case len(words) >= 3 && strings.HasPrefix(words[len(words)-1], "HTTP/"):
		header = Header{{":method", words[0]}}
	default:
		return nil, nil, false
	}
	for len(block)-len(payload) <= MaxHeaderBytes {
		var line []byte
		line, payload, _ = bytes.Cut(payload, []byte("\n"))
		if line = bytes.TrimRight(line, "\r"); len(line) == 0 {
			return header, payload, true
		}
		header.addLine(line)
	}
	return nil, nil, false
}

// merge returns a record's WARC-* fields and those of its HTTP message. The record's Content-Type and Content-Length describe
// the whole message, not the body, so they are dropped. A server cannot add a WARC-* field.
func merge(record, message Header) Header {
	isWARC := func(f Field) bool { return len(f.Name) > 5 && strings.EqualFold(f.Name[:5], "WARC-") }
	isContent := func(f Field) bool { return len(f.Name) > 8 && strings.EqualFold(f.Name[:8], "Content-") }
	return append(slices.DeleteFunc(slices.Clone(record), isContent), slices.DeleteFunc(slices.Clone(message), isWARC)...)
}

// decodePayload undoes chunking and compression. Crawlers often undo them without changing the header, and often truncate a payload,
// so data that cannot be decoded is kept as it is, and data that ends early gives what it holds. It stops just past MaxBlockBytes.
func decodePayload(payload []byte, message Header) []byte {
	codings := strings.Split(strings.ToLower(message.Get("Content-Encoding")+","+message.Get("Transfer-Encoding")), ",")
	const mostCodings = 4
	for _, coding := range slices.Backward(codings[max(0, len(codings)-mostCodings):]) {
		decoder := newDecoder(strings.TrimSpace(coding), payload)
		if decoder == nil {
			continue
		}
		decoded, err := io.ReadAll(io.LimitReader(decoder, MaxBlockBytes+1))
		_ = decoder.Close() // Close only frees memory.
		if len(decoded) > MaxBlockBytes {
			return decoded
		}
		if err == nil || len(decoded) > 0 && errors.Is(err, io.ErrUnexpectedEOF) {
			payload = decoded
		}
	}
	return payload
}

// newDecoder returns nil for an unknown coding, or if the data does not start as it should.
func newDecoder(coding string, data []byte) io.ReadCloser {
	in := bytes.NewReader(data)
	switch coding {
	case "chunked":
		return io.NopCloser(httputil.NewChunkedReader(in))
	case "gzip", "x-gzip":
		if decoder, err := gzip.NewReader(in); err == nil {
			decoder.Multistream(false) // Some servers append other bytes.
			return decoder
		}
	case "deflate":
		if decoder, err := zlib.NewReader(in); err == nil {
			return decoder
		}
		return flate.NewReader(bytes.NewReader(data)) // Some servers leave out the zlib header.
	case "br":
		return io.NopCloser(brotli.NewReader(in))
	case "zstd":
		if decoder, err := zstd.NewReader(in, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(MaxBlockBytes)); err == nil {
			return decoder.IOReadCloser()
		}
	}
	return nil
}

// toUTF8 converts text from the encoding that a browser would choose. It returns false for a body that is not text.
func toUTF8(body []byte, contentType string) (text []byte, isText bool) {
	if utf8.Valid(body) {
		return body, true
	}
	lower := strings.ToLower(contentType)
	isDeclaredText := slices.ContainsFunc([]string{"text/", "html", "/xml", "+xml", "json", "javascript"}, func(mark string) bool { return strings.Contains(lower, mark) })
	if !isDeclaredText && lower != "" || !strings.HasPrefix(http.DetectContentType(body), "text/") && !strings.Contains(lower, "utf-16") {
		return body, false
	}
	for cut := 1; cut < utf8.UTFMax && cut < len(body); cut++ {
		whole, rest := body[:len(body)-cut], body[len(body)-cut:]
		if !utf8.FullRune(rest) && utf8.Valid(whole) && utf8.RuneCount(whole) < len(whole) { // UTF-8 that a crawler truncated.
			return utf8.AppendRune(slices.Clip(whole), utf8.RuneError), true
		}
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(declaredEncoding(body, contentType).NewDecoder()), body)
	if err != nil {
		return body, false
	}
	return bytes.ToValidUTF8(text, []byte("\uFFFD")), true
}

var charsetLabel = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(?:charset|<\?xml[^>]*encoding)\s*=\s*["']?([\w:.-]+)`)
})

// declaredEncoding returns the encoding that the header names, or else a <meta> or <?xml?> near the body's start, or else the web's
// default. Package x/net/html/charset does the same, but its tables would slow the start of every sluice command.
func declaredEncoding(body []byte, contentType string) encoding.Encoding {
	const searchedBytes = 4 << 10
	for _, match := range charsetLabel().FindAllStringSubmatch(contentType+"\n"+string(body[:min(len(body), searchedBytes)]), -1) {
		if found, err := htmlindex.Get(match[1]); err == nil && found != encoding.Replacement {
			return found
		}
	}
	return charmap.Windows1252
}
