package storagetest

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/md5"
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"encoding/xml"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// Quirks are the documented ways in which S3-compatible services differ from a plain bucket.
type Quirks struct {
	// KMS gives every write a new ETag, as encryption with SSE-KMS does.
	KMS bool
	// ObjectLock refuses an upload that has no checksum.
	ObjectLock bool
	// Directory is a directory bucket. It has sessions and random ETags, lists in no order and only
	// by prefixes that end in a slash, and takes no Content-MD5.
	Directory bool
	// R2 completes an upload only if all its parts but the last are equal. It takes no condition on
	// the copying of a part.
	R2 bool
	// Google rewrites Accept-Encoding before it checks a signature, decompresses objects with
	// "Content-Encoding: gzip" unless the client takes that, and copies no parts.
	Google bool
}

// Services maps each service's name to its quirks.
var Services = map[string]Quirks{
	"plain": {}, "kms": {KMS: true}, "object lock": {ObjectLock: true}, "directory": {Directory: true}, "r2": {R2: true}, "google": {Google: true},
}

// A FakeS3 is one in-memory bucket served on loopback. It imitates services that tests cannot reach, and
// checks no signatures.
type FakeS3 struct {
	Quirks
	// Bucket is the bucket's name, and Env the environment variables that point a client at it.
	Bucket string
	Env    []string

	mu        sync.Mutex
	objects   map[string]object
	uploads   map[string]*upload
	intercept func(http.ResponseWriter, *http.Request) bool
}

type object struct {
	content               []byte
	etag, stamp, encoding string
	modified              time.Time
	// crc is the CRC32 that a part was sent with, if any.
	crc string
}

// NewFakeS3 serves an empty bucket until the test ends.
func NewFakeS3(t *testing.T, quirks Quirks) *FakeS3 {
	s := &FakeS3{Quirks: quirks, Bucket: "bucket", objects: map[string]object{}, uploads: map[string]*upload{}}
	if quirks.Directory {
		s.Bucket = "bucket--use1-az4--x-s3"
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		intercept := s.intercept
		s.mu.Unlock()
		if intercept == nil || !intercept(w, r) {
			s.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	s.Env = []string{
		"AWS_ENDPOINT_URL=" + server.URL, "AWS_REGION=us-east-1", "AWS_ACCESS_KEY_ID=key", "AWS_SECRET_ACCESS_KEY=secret",
		"AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
	}
	return s
}

// Intercept passes each request to handle first. If handle returns true, the fake does not answer.
func (s *FakeS3) Intercept(handle func(http.ResponseWriter, *http.Request) (answered bool)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.intercept = handle
}

// Put stores an object, with a Content-Encoding unless that is empty.
func (s *FakeS3) Put(key, content, encoding string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	stored := s.newObject([]byte(content))
	stored.encoding = encoding
	s.objects[key] = stored
}

// Contents returns every object by its key, and the number of unfinished uploads.
func (s *FakeS3) Contents() (objects map[string]string, pending int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	objects = map[string]string{}
	for key, stored := range s.objects {
		objects[key] = string(stored.content)
	}
	return objects, len(s.uploads)
}

// RefuseS3 answers with an error in S3's form.
func RefuseS3(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, "<Error><Code>%s</Code><Message>Not now.</Message></Error>", code)
}

// An s3Error is an error response's status and code. The zero value means success.
type s3Error struct {
	status int
	code   string
}

var (
	noSuchKey      = s3Error{http.StatusNotFound, "NoSuchKey"}
	invalidRequest = s3Error{http.StatusBadRequest, "InvalidRequest"}
)

// ServeHTTP answers a request as the service would, bypassing Intercept.
func (s *FakeS3) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if refused := s.answer(w, r, body); refused.status != 0 {
		RefuseS3(w, refused.status, refused.code)
	}
}

func (s *FakeS3) answer(w http.ResponseWriter, r *http.Request, body []byte) s3Error {
	bucket, key, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	switch query := r.URL.Query(); {
	case s.Google && strings.Contains(r.Header.Get("Authorization"), "accept-encoding"):
		return s3Error{http.StatusForbidden, "SignatureDoesNotMatch"}
	case bucket != s.Bucket:
		return s3Error{http.StatusNotFound, "NoSuchBucket"}
	case query.Has("session"):
		return reply(w, "CreateSessionResult", struct{ Credentials session }{session{"session", "secret", "token", time.Now().Add(5 * time.Minute).UTC()}})
	case key == "":
		return s.list(w, query)
	case query.Has("uploads"):
		return s.createUpload(w, r, key)
	case query.Has("uploadId"):
		return s.continueUpload(w, r, body)
	case r.Method == http.MethodPut:
		return s.put(w, r, key, body)
	case r.Method == http.MethodDelete:
		refused := s.checkConditions(r, key)
		if refused.status == 0 {
			delete(s.objects, key)
			w.WriteHeader(http.StatusNoContent)
		}
		return refused
	}
	return s.get(w, r, key)
}

type session struct {
	ID         string `xml:"AccessKeyId"`
	Secret     string `xml:"SecretAccessKey"`
	Token      string `xml:"SessionToken"`
	Expiration time.Time
}

func reply(w http.ResponseWriter, name string, value any) s3Error {
	_ = xml.NewEncoder(w).EncodeElement(value, xml.StartElement{Name: xml.Name{Local: name}})
	return s3Error{}
}

func (s *FakeS3) newObject(content []byte) object {
	etag := fmt.Sprintf(`"%x"`, md5.Sum(content))
	if s.KMS || s.Directory {
		etag = `"` + rand.Text() + `"`
	}
	return object{content: content, etag: etag, modified: time.Now().UTC()}
}

func (s *FakeS3) checkConditions(r *http.Request, key string) s3Error {
	stored, exists := s.objects[key]
	switch version := r.Header.Get("If-Match"); {
	case version != "" && !exists:
		return noSuchKey
	case version != "" && version != stored.etag, r.Header.Get("If-None-Match") == "*" && exists:
		return s3Error{http.StatusPreconditionFailed, "PreconditionFailed"}
	}
	return s3Error{}
}

func crcOf(content []byte) string {
	return base64.StdEncoding.EncodeToString(binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(content)))
}

func (s *FakeS3) checkBody(r *http.Request, body []byte) s3Error {
	sum := md5.Sum(body)
	switch contentMD5, crc := r.Header.Get("Content-MD5"), r.Header.Get("X-Amz-Checksum-Crc32"); {
	case contentMD5 != "" && contentMD5 != base64.StdEncoding.EncodeToString(sum[:]), crc != "" && crc != crcOf(body):
		return s3Error{http.StatusBadRequest, "BadDigest"}
	case s.ObjectLock && contentMD5 == "" && crc == "", s.Directory && contentMD5 != "", s.Google && crc != "":
		return invalidRequest
	}
	return s3Error{}
}

func (s *FakeS3) put(w http.ResponseWriter, r *http.Request, key string, body []byte) s3Error {
	if r.Header.Get("X-Amz-Copy-Source") != "" {
		source, exists := s.copySource(r)
		if !exists {
			return noSuchKey
		}
		s.objects[key] = s.newObject(source.content)
		return reply(w, "CopyObjectResult", struct{ ETag string }{s.objects[key].etag})
	}
	if refused := cmp.Or(s.checkBody(r, body), s.checkConditions(r, key)); refused.status != 0 {
		return refused
	}
	stored := s.newObject(body)
	stored.stamp = r.Header.Get(stampHeader)
	s.objects[key] = stored
	w.Header().Set("ETag", stored.etag)
	return s3Error{}
}

const stampHeader = "X-Amz-Meta-Sluice-Stamp"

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
		_ = http.NewResponseController(w).Flush() // Flush, so that the response has no Content-Length.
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
