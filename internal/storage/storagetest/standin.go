package storagetest

import (
	"cmp"
	"crypto/md5"
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"encoding/xml"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"
)

// Rules are the documented ways in which services with S3's protocol differ from a plain bucket.
type Rules struct {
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

// Services are the rules of each service, by its name.
var Services = map[string]Rules{
	"plain": {}, "kms": {KMS: true}, "object lock": {ObjectLock: true}, "directory": {Directory: true}, "r2": {R2: true}, "google": {Google: true},
}

// A StandIn is one bucket in memory, served on loopback, for the services that no test can reach.
// It checks no signature.
type StandIn struct {
	Rules
	// Bucket is its name, and Env the variables that reach it.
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
	// crc is set on a part that was sent with one.
	crc string
}

// NewStandIn serves an empty bucket until the test ends.
func NewStandIn(t *testing.T, rules Rules) *StandIn {
	s := &StandIn{Rules: rules, Bucket: "bucket", objects: map[string]object{}, uploads: map[string]*upload{}}
	if rules.Directory {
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

// Intercept has handle see each request first. It reports whether it has answered.
func (s *StandIn) Intercept(handle func(http.ResponseWriter, *http.Request) (answered bool)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.intercept = handle
}

// Put stores an object, with a Content-Encoding unless that is empty.
func (s *StandIn) Put(key, content, encoding string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	stored := s.newObject([]byte(content))
	stored.encoding = encoding
	s.objects[key] = stored
}

// Contents gives every object by its key, and the number of unfinished uploads.
func (s *StandIn) Contents() (objects map[string]string, pending int) {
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

// A refusal is an error's status and code. The zero value is none.
type refusal struct {
	status int
	code   string
}

var (
	noSuchKey      = refusal{http.StatusNotFound, "NoSuchKey"}
	invalidRequest = refusal{http.StatusBadRequest, "InvalidRequest"}
)

// ServeHTTP answers a request as the service would, whatever Intercept was given.
func (s *StandIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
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

func (s *StandIn) answer(w http.ResponseWriter, r *http.Request, body []byte) refusal {
	bucket, key, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	switch query := r.URL.Query(); {
	case s.Google && strings.Contains(r.Header.Get("Authorization"), "accept-encoding"):
		return refusal{http.StatusForbidden, "SignatureDoesNotMatch"}
	case bucket != s.Bucket:
		return refusal{http.StatusNotFound, "NoSuchBucket"}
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

func reply(w http.ResponseWriter, name string, value any) refusal {
	_ = xml.NewEncoder(w).EncodeElement(value, xml.StartElement{Name: xml.Name{Local: name}})
	return refusal{}
}

func (s *StandIn) newObject(content []byte) object {
	etag := fmt.Sprintf(`"%x"`, md5.Sum(content))
	if s.KMS || s.Directory {
		etag = `"` + rand.Text() + `"`
	}
	return object{content: content, etag: etag, modified: time.Now().UTC()}
}

func (s *StandIn) checkConditions(r *http.Request, key string) refusal {
	stored, exists := s.objects[key]
	switch version := r.Header.Get("If-Match"); {
	case version != "" && !exists:
		return noSuchKey
	case version != "" && version != stored.etag, r.Header.Get("If-None-Match") == "*" && exists:
		return refusal{http.StatusPreconditionFailed, "PreconditionFailed"}
	}
	return refusal{}
}

func crcOf(content []byte) string {
	return base64.StdEncoding.EncodeToString(binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(content)))
}

func (s *StandIn) checkBody(r *http.Request, body []byte) refusal {
	sum := md5.Sum(body)
	switch contentMD5, crc := r.Header.Get("Content-MD5"), r.Header.Get("X-Amz-Checksum-Crc32"); {
	case contentMD5 != "" && contentMD5 != base64.StdEncoding.EncodeToString(sum[:]), crc != "" && crc != crcOf(body):
		return refusal{http.StatusBadRequest, "BadDigest"}
	case s.ObjectLock && contentMD5 == "" && crc == "", s.Directory && contentMD5 != "", s.Google && crc != "":
		return invalidRequest
	}
	return refusal{}
}

func (s *StandIn) put(w http.ResponseWriter, r *http.Request, key string, body []byte) refusal {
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
	return refusal{}
}

const stampHeader = "X-Amz-Meta-Sluice-Stamp"
