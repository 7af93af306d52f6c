package storagetest

import (
	"bytes"
	"compress/gzip"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

func (s *FakeS3) get(w http.ResponseWriter, r *http.Request, key string) s3Error {
	stored, exists := s.objects[key]
	if !exists {
		return noSuchKey
	}
	if refused := s.checkConditions(r, key); refused.status != 0 {
		return refused
	}
	w.Header().Set("ETag", stored.etag)
	w.Header().Set(stampHeader, stored.stamp)
	if s.Google && stored.encoding == "gzip" && r.Header.Get("Accept-Encoding") != "gzip" {
		_ = http.NewResponseController(w).Flush() // So that the answer has no length.
		if text, err := gzip.NewReader(bytes.NewReader(stored.content)); err == nil {
			_, _ = io.Copy(w, text)
		}
		return s3Error{}
	}
	http.ServeContent(w, r, "", stored.modified, bytes.NewReader(stored.content))
	return s3Error{}
}

type listedObject struct {
	Key, ETag    string
	Size         int
	LastModified time.Time
}

type listedPrefix struct{ Prefix string }

// list returns at most three entries per page, so that even small folders need several pages.
func (s *FakeS3) list(w http.ResponseWriter, query url.Values) s3Error {
	prefix := query.Get("prefix")
	if s.Directory && prefix != "" && !strings.HasSuffix(prefix, "/") {
		return invalidRequest
	}
	isFolder := map[string]bool{}
	for key := range s.objects {
		if rest, inside := strings.CutPrefix(key, prefix); inside {
			if name, _, below := strings.Cut(rest, "/"); below && query.Has("delimiter") {
				isFolder[prefix+name+"/"] = true
			} else {
				isFolder[key] = false
			}
		}
	}
	keys, last := slices.Sorted(maps.Keys(isFolder)), query.Get("continuation-token")
	if s.Directory {
		slices.Reverse(keys)
	}
	if last != "" {
		keys = slices.DeleteFunc(keys, func(key string) bool { return key == last || key < last != s.Directory })
	}
	wanted, _ := strconv.Atoi(query.Get("max-keys"))
	size := min(wanted, 3, len(keys))
	page := struct {
		IsTruncated                         bool
		NextContinuationToken, EncodingType string
		Contents                            []listedObject
		CommonPrefixes                      []listedPrefix
	}{IsTruncated: size < len(keys), EncodingType: "url"}
	for _, key := range keys[:size] {
		page.NextContinuationToken = key
		if stored := s.objects[key]; isFolder[key] {
			page.CommonPrefixes = append(page.CommonPrefixes, listedPrefix{url.QueryEscape(key)})
		} else {
			page.Contents = append(page.Contents, listedObject{url.QueryEscape(key), stored.etag, len(stored.content), stored.modified})
		}
	}
	return reply(w, "ListBucketResult", page)
}
