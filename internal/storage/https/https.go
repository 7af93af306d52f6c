// Package https is the store for https:// and http:// URLs. It can only read, and cannot list.
//
// Stat takes a whole URL, and returns a file whose Location has no user info or query, so that its name is
// safe to show and ends in the file's suffix. The whole URL goes into the file's URL field, sealed by
// package secreturl. No error from this package contains a secret part of a URL.
//
// Servers differ, so Stat finds out what this one offers and records it in the pin; see pin.go.
package https

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/secreturl"
)

// Store implements storage.Store.
type Store struct {
	storage.ReadOnly
	client client
	copies copyCache
}

// New returns a store. It opens no connection until it is used.
func New() *Store {
	return &Store{client: client{throttleTime: 5 * time.Minute, outageTime: 30 * time.Second}}
}

// A target is a URL in the two forms that this package needs.
type target struct {
	// url is for requests only.
	url *url.URL
	// location is the file's public name.
	location string
	// wasListed is set if the file has been found before, perhaps by another machine.
	wasListed bool
}

// parseTarget accepts a URL as people write it, sealed or not. Spaces need no encoding.
func parseTarget(ctx context.Context, written string) (target, error) {
	written, err := secreturl.Unseal(ctx, written)
	if err != nil {
		return target{}, err
	}
	written = strings.ReplaceAll(strings.TrimSpace(written), " ", "%20")
	public := secreturl.Public(written)
	if strings.Contains(written, secreturl.Masked) {
		return target{}, fault.New(fault.Refused, "%s has %s in place of its password or query", public, secreturl.Masked).WithNext("write the whole URL")
	}
	parsed, err := url.Parse(written)
	if err != nil || parsed.Host == "" { // The parser's message would quote the secrets.
		refused := fault.New(fault.Refused, "%q is not a valid URL", public)
		return target{}, refused.WithNext("write https://HOST/PATH, with %25 for a percent sign, and percent-encode any / ? # or @ in a password")
	}
	parsed.Fragment = ""
	name := path.Clean("/" + storage.Path(public))
	if name == "/" {
		name = "/index"
	}
	return target{url: parsed, location: parsed.Scheme + "://" + parsed.Host + name}, nil
}

// probeBytes is how much of a file Stat asks for: enough to recognize a web page.
const probeBytes = 512

// A probe is what a server says about a file when it is asked for the first bytes. That request is a GET,
// because many servers refuse HEAD or answer it wrongly, and a signed URL is valid for one method only.
type probe struct {
	pin pin
	// size is -1 if the server does not give it.
	size int64
	head []byte
	// age is how long before the response the file was modified, by the server's clock.
	age time.Duration
}

func (s *Store) probe(ctx context.Context, t target) (probe, error) {
	return withRetries(ctx, &s.client, t, func() (probe, error) {
		response, err := s.client.get(ctx, t, fmt.Sprintf("bytes=0-%d", probeBytes-1))
		if errors.Is(err, errBadRange) { // The file is empty, or the server rejects ranges.
			response, err = s.client.get(ctx, t, "")
		}
		if err != nil {
			return probe{}, err
		}
		defer func() { _ = response.Body.Close() }()
		p := probe{pin: pinOf(response)}
		_, p.size = extentOf(response)
		p.pin.Ranges = response.StatusCode == http.StatusPartialContent
		p.head, err = io.ReadAll(io.LimitReader(response.Body, probeBytes+1))
		if err != nil && len(p.head) == 0 {
			return probe{}, s.client.networkError(ctx, t, err)
		}
		now, err := http.ParseTime(response.Header.Get("Date"))
		if err != nil {
			now = time.Now()
		}
		p.age = now.Sub(time.Unix(p.pin.Modified, 0))
		return p, checkNotAPage(t, p.head)
	})
}

// checkNotAPage refuses a web page that arrives in place of data: a login form, the page about a file on a
// code hosting site, or the index of a folder.
func checkNotAPage(t target, head []byte) error {
	head = bytes.ToLower(bytes.TrimSpace(head))
	isHTML := bytes.HasPrefix(head, []byte("<!doctype html")) || bytes.HasPrefix(head, []byte("<html"))
	// These are how Apache and nginx, Python, Go and S3 begin an index.
	isIndex := slices.ContainsFunc([]string{"<title>index of /", "<title>directory listing for /", "device-width\">\n<pre>", "<listbucketresult"},
		func(mark string) bool { return bytes.Contains(head, []byte(mark)) })
	if isIndex && (isHTML || bytes.HasPrefix(head, []byte("<?xml")) && path.Ext(t.location) == "") {
		return fault.New(fault.Refused, "%s is a folder's index page, and a folder cannot be listed over HTTP", t.location).
			WithNext("name its files: in input, where {01..12} works, or in an input_list")
	}
	dataSuffixes := strings.Fields(".csv .tsv .txt .log .json .jsonl .ndjson .parquet .warc .fastq .fq .fasta .fa .gz .bz2 .zst .xz .zip .tar .tgz")
	if isHTML && slices.Contains(dataSuffixes, strings.ToLower(path.Ext(t.location))) {
		return fault.New(fault.Refused, "%s gives a web page, not the file", t.location).
			WithNext("use the link that downloads the file itself, and check whether the server wants a login")
	}
	return nil
}

// Exists implements storage.Prober.
func (s *Store) Exists(ctx context.Context, location string) error {
	t, err := parseTarget(ctx, location)
	if err == nil {
		_, err = s.probe(ctx, t)
	}
	return err
}

// Stat downloads the whole file only if the server gives no way to know its size and version otherwise.
func (s *Store) Stat(ctx context.Context, location string) (storage.Info, error) {
	t, err := parseTarget(ctx, location)
	if err != nil {
		return storage.Info{}, err
	}
	p, err := s.probe(ctx, t)
	if err != nil {
		return storage.Info{}, err
	}
	info := storage.Info{File: plan.File{Location: t.location}, Mode: 0o444, ModTime: time.Unix(p.pin.Modified, 0)}
	trusted, err := s.headersIdentify(ctx, t, p)
	if err == nil && !trusted {
		p.pin, p.size, err = s.measure(ctx, t, p)
	}
	if err != nil {
		return storage.Info{}, err
	}
	p.pin.Variant = variantOf(ctx, t.url)
	info.Size, info.Pin = p.size, p.pin.String()
	if whole := t.url.String(); whole != t.location {
		info.URL, err = secreturl.Seal(ctx, whole)
	}
	return info, err
}

// headersIdentify reports whether the probe's headers give the file's size and identify its version.
//
// Last-Modified alone is not enough if it is under a second old: it counts whole seconds, so the file could change
// again and keep that time, and some servers always give the current time. In that case headersIdentify waits for
// the second to pass and probes again. The headers count only if they are unchanged.
func (s *Store) headersIdentify(ctx context.Context, t target, p probe) (bool, error) {
	switch {
	case p.size < 0, p.pin.Encoding != "" && !isStoredEncoding(t, p.pin.Encoding):
		return false, nil
	case p.pin.ETag != "":
		return true, nil
	case p.pin.Modified == 0:
		return false, nil
	case p.age > time.Second:
		return true, nil
	case p.size <= probeBytes: // It is quicker to hash the file than to wait.
		return false, nil
	}
	select {
	case <-time.After(time.Second + 100*time.Millisecond):
	case <-ctx.Done():
		return false, ctx.Err()
	}
	again, err := s.probe(ctx, t)
	return again.pin == p.pin && again.size == p.size, err
}

// measure finds a file's size and pins it by its content, downloading it unless the probe got all of it.
func (s *Store) measure(ctx context.Context, t target, p probe) (pin, int64, error) {
	content := newDigest()
	if int64(len(p.head)) == p.size && p.pin.Encoding == "" {
		_, _ = content.Write(p.head)
		return pin{Hash: content.sum()}, p.size, nil
	}
	size, err := withRetries(ctx, &s.client, t, func() (int64, error) {
		response, err := s.client.get(ctx, t, "")
		if err != nil {
			return 0, err
		}
		body, err := s.decode(ctx, t, response)
		if err != nil {
			return 0, err
		}
		defer func() { _ = body.Close() }()
		content.Reset()
		size, err := io.Copy(content, body)
		if err != nil {
			return 0, s.client.networkError(ctx, t, err)
		}
		return size, nil
	})
	return pin{Hash: content.sum()}, size, err
}

// Sequential implements storage.SequentialStore.
func (*Store) Sequential(file plan.File) bool {
	pinned, _ := parsePin(file.Pin) // Store.Open reports a malformed pin.
	return !pinned.Ranges
}

func (*Store) List(_ context.Context, folder string, _ storage.Filter) iter.Seq2[storage.Info, error] {
	return func(yield func(storage.Info, error) bool) {
		cause := storage.WithMessage(errors.ErrUnsupported, "a folder cannot be listed over HTTP")
		yield(storage.Info{}, &fs.PathError{Op: "list", Path: secreturl.Public(folder), Err: cause})
	}
}

func (*Store) Resolve(_ context.Context, location string) (string, error) {
	return secreturl.Public(location), nil
}

func targetOf(ctx context.Context, file plan.File) (target, error) {
	t, err := parseTarget(ctx, cmp.Or(file.URL, file.Location))
	t.location, t.wasListed = file.Location, true
	return t, err
}
